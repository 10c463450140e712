// The gradient of a chunk's coordinates. It is linear in the values of the taps, so their products
// with the output's gradient can be summed over many channels and then stand in for one.

#if defined(GRIDSNIP_CPU_REGION_GRADIENT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_REGION_GRADIENT_INL_H_
#undef GRIDSNIP_CPU_REGION_GRADIENT_INL_H_
#else
#define GRIDSNIP_CPU_REGION_GRADIENT_INL_H_
#endif

#include <algorithm>
#include <numeric>
#include <optional>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/incoming-inl.h"
#include "gridsnip/kernels/cpu/locate-inl.h"
#include "gridsnip/kernels/cpu/lookahead-inl.h"
#include "gridsnip/kernels/cpu/runs-inl.h"
#include "gridsnip/kernels/cpu/taps-inl.h"
#include "gridsnip/kernels/gradient.h"
#include "gridsnip/kernels/launch_tables.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// For each tap of each regular pixel, the sum over the channels of its value times the gradient.
template <typename Real, Filter kFilter>
struct TapProducts {
  alignas(64) Real sums[TapCount(kFilter) * TapCount(kFilter)][kChunkPixels + kMaxLanes];
};

template <typename Pixel, typename Real, Filter kFilter>
HWY_NOINLINE void AddProducts(const Pixel* plane, int64_t row_bytes,
                              const ChunkTaps<Real, kFilter>& taps, const Lookahead& ahead,
                              const Real* incoming,
                              TapProducts<Real, kFilter>& HWY_RESTRICT products) {
  constexpr int kTaps = TapCount(kFilter);
  const Lanes<Real> d;
  const int count = taps.count;
  const auto rows = TapRows<kFilter>(plane, row_bytes);
  Prefetcher<Pixel, 1> prefetcher(ahead);
  for (int64_t i = 0; i < count; i += kLanes<Real>) {
    prefetcher.Next(taps.byte_offsets + i);
    for (int row = 0; row < kTaps; ++row) {
      const Runs<Pixel, kTaps> runs(rows[row], taps.byte_offsets + i);
      HWY_UNROLL(4)
      for (int tap = 0; tap < kTaps; ++tap) {
        Real* sums = products.sums[row * kTaps + tap] + i;
        hn::Store(hn::MulAdd(runs[tap], hn::Load(d, incoming + i), hn::Load(d, sums)), d, sums);
      }
    }
  }
}

template <typename Pixel, typename Real, Filter kFilter>
void AddPlanes(const Region<Real>& region, int first, const Coordinates<Real>& at,
               point::CoordinateGradient<Real, kFilter>* gradients) {
  const SourceEntry& source = region.source;
  const int count = at.count;
  ChunkTaps<Real, kFilter> taps;
  Footprint footprint;
  const auto bytes =
      source.pixel_stride == 1 ? ByteRowsOf<Pixel, kFilter>(source, region.channels) : std::nullopt;
  if (bytes) {
    FindTaps(region, at, *bytes, taps);
    FindFootprint(region, at, *bytes, footprint);
  } else {
    taps.listed_count = count;
    std::iota(taps.listed_pixels, taps.listed_pixels + count, 0);
  }

  TapProducts<Real, kFilter> products = {};
  alignas(64) Real incoming[kChunkPixels] = {};
  const absl::Span<const int32_t> listed(taps.listed_pixels, taps.listed_count);
  for (int channel = 0; channel < region.channels; ++channel) {
    ReadIncoming(region, first, count, {incoming, 1, kChunkPixels, channel, 1});
    const auto* plane = PlaneOf<Pixel>(source, channel);
    if (taps.listed_count < count) {
      const int later = std::min(channel + kPlanesAhead, region.channels - 1);
      Lookahead ahead = {reinterpret_cast<const std::byte*>(PlaneOf<Pixel>(source, later)),
                         &footprint};
      AimAtOutput<1>(region, later, 1, first, count, ahead);
      AddProducts(plane, bytes->row, taps, ahead, incoming, products);
    }
    for (const int i : listed) {
      gradients[i].AddChannel(incoming[i], region.fill, [&](int64_t offset) HWY_ATTR {
        return hwy::ConvertScalarTo<Real>(plane[offset]);
      });
    }
  }

  const int32_t* next_listed = listed.data();
  for (int i = 0; i < count; ++i) {
    if (next_listed != listed.end() && *next_listed == i) {
      ++next_listed;
      continue;
    }
    int tap = 0;
    gradients[i].AddChannel(1, 0, [&](int64_t) { return products.sums[tap++][i]; });
  }
}

template <typename Pixel, typename Real>
HWY_INLINE Real Dot(const Pixel* pixels, const Real* values, int count) {
  const Lanes<Real> d;
  const hn::Rebind<Pixel, Lanes<Real>> narrow;
  auto sum = hn::Zero(d);
  int i = 0;
  for (; i + kLanes<Real> <= count; i += kLanes<Real>) {
    sum = hn::MulAdd(Widen(d, hn::LoadU(narrow, pixels + i)), hn::LoadU(d, values + i), sum);
  }
  if (i < count) {
    sum = hn::MulAdd(Widen(d, hn::LoadN(narrow, pixels + i, count - i)),
                     hn::LoadN(d, values + i, count - i), sum);
  }
  return hn::ReduceSum(d, sum);
}

template <typename Pixel, typename Real, Filter kFilter>
void AddInterleaved(const Region<Real>& region, int first, int count,
                    point::CoordinateGradient<Real, kFilter>* gradients) {
  constexpr int kPixels = 64;
  constexpr int kChannels = 128;
  Real values[kPixels * kChannels];
  for (int done = 0; done < count; done += kPixels) {
    const int run = std::min(kPixels, count - done);
    for (int channel = 0; channel < region.channels; channel += kChannels) {
      const int channels = std::min(kChannels, region.channels - channel);
      ReadInterleaved(region, first + done, run, {values, kChannels, 1, channel, channels});
      const auto* pixels = PlaneOf<Pixel>(region.source, channel);
      for (int i = 0; i < run; ++i) {
        const Real* incoming = values + i * kChannels;
        const Real filled =
            region.fill == 0
                ? 0
                : region.fill * std::accumulate(incoming, incoming + channels, Real{0});
        gradients[done + i].AddChannel(1, filled, [&](int64_t offset) HWY_ATTR {
          return Dot(pixels + offset, incoming, channels);
        });
      }
    }
  }
}

template <typename Pixel, Filter kFilter>
void SumRegionGradient(const LaunchTables& tables, Tile tile) {
  using Real = RealFor<Pixel>;
  const Job& job = tables.job(tile.job);
  if (job.gradients.regions == nullptr) return;
  const auto region = ResolveRegion<Real>(tables.bytes().data(), job, tile.region);
  const TileRange range = RangeOf(job, region.slot, tile.part);
  const int first = range.first_cell;
  const int count = range.end_cell - first;

  Coordinates<Real> at;
  Locate(region, first, count, 0, 1, at);
  point::CoordinateGradient<Real, kFilter> gradients[kChunkPixels];
  for (int i = 0; i < count; ++i) gradients[i].Start(region, {at.x[i], at.y[i]});
  if (region.source.channel_stride == 1 && region.channels > kFewChannels) {
    AddInterleaved<Pixel>(region, first, count, gradients);
  } else {
    AddPlanes<Pixel>(region, first, at, gradients);
  }
  Real* output = point::CoordinateGradients(job, region) + int64_t{2} * first;
  for (int i = 0; i < count; ++i) gradients[i].Write(output + 2 * i);
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

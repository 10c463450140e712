// The two gradients of the CPU kernel, a chunk of output pixels at a time.

#if defined(GRIDSNIP_CPU_GRADIENT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_GRADIENT_INL_H_
#undef GRIDSNIP_CPU_GRADIENT_INL_H_
#else
#define GRIDSNIP_CPU_GRADIENT_INL_H_
#endif

#include <algorithm>
#include <numeric>
#include <optional>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/locate-inl.h"
#include "gridsnip/kernels/cpu/lookahead-inl.h"
#include "gridsnip/kernels/cpu/runs-inl.h"
#include "gridsnip/kernels/gradient.h"
#include "gridsnip/kernels/launch_tables.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Fills a block with the gradient of each sample of `count` pixels of the crop, from `first` on.
template <typename Real>
HWY_NOINLINE void ReadIncoming(const Region<Real>& region, int first, int count,
                               const Block<Real>& block) {
  Pixels::Floating(region.output_type, [&]<typename Output>() HWY_ATTR {
    ForEachRun(region, first, count, [&](int done, int pixel, int run) HWY_ATTR {
      for (int channel = 0; channel < block.channels; ++channel) {
        const ChannelRule<Real> rule = region.RuleOf(block.first_channel + channel);
        const Output* incoming =
            static_cast<const Output*>(region.output) + region.OutputIndex(pixel, rule.destination);
        Real* values = block.values + channel * block.channel_pitch + done * block.pixel_pitch;
        for (int i = 0; i < run; ++i) {
          values[i * block.pixel_pitch] =
              hwy::ConvertScalarTo<Real>(incoming[int64_t{i} * region.output_pixel_stride]) *
              rule.scale;
        }
      }
    });
  });
}

template <typename Real, Filter kFilter>
HWY_NOINLINE void Scatter(const TapList<Real, kFilter>* lists, int count, const Block<Real>& block,
                          int64_t channel_stride, Real* HWY_RESTRICT sums) {
  if (block.channel_pitch == 1) {
    for (int i = 0; i < count; ++i) {
      const Real* HWY_RESTRICT values = block.values + i * block.pixel_pitch;
      for (int tap = 0; tap < lists[i].count; ++tap) {
        Real* HWY_RESTRICT pixel = sums + lists[i].offsets[tap];
        const Real weight = lists[i].weights[tap];
        for (int channel = 0; channel < block.channels; ++channel)
          pixel[channel] += weight * values[channel];
      }
    }
    return;
  }
  for (int channel = 0; channel < block.channels; ++channel) {
    Real* plane = sums + channel * channel_stride;
    const Real* values = block.values + channel * block.channel_pitch;
    for (int i = 0; i < count; ++i) {
      const auto& list = lists[i];
      const auto add = [&](int taps) HWY_ATTR {
        for (int tap = 0; tap < taps; ++tap)
          plane[list.offsets[tap]] += list.weights[tap] * values[i];
      };
      constexpr int kAll = TapList<Real, kFilter>::kMost;
      list.count == kAll ? add(kAll) : add(list.count);
    }
  }
}

template <typename Real, Filter kFilter>
void SumSourceGradient(const LaunchTables& tables, const SourceShare& share,
                       ElementType source_type) {
  const Job& job = *share.job;
  const SourceEntry& source = job.sources.In(tables.bytes().data())[share.source];
  const Strides strides =
      DenseStrides(source.height, source.width, job.settings.channels, source.layout);
  const int64_t start = source.gradient_offset + share.first_channel * strides.channel;
  const bool interleaved = source.layout == Layout::kChannelsLast;
  const auto for_each_span = [&](auto visit) HWY_ATTR {
    const int64_t pixels = int64_t{source.height} * source.width;
    if (!interleaved || share.channels == job.settings.channels)
      return visit(start, pixels * share.channels);
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      visit(start + pixel * strides.pixel, share.channels);
  };
  auto* sums = static_cast<Real*>(job.gradients.sums);
  for_each_span([&](int64_t first, int64_t count)
                    HWY_ATTR { std::fill_n(sums + first, count, 0); });

  Coordinates<Real> at;
  TapList<Real, kFilter> lists[kChunkPixels];
  Real values[kChunkPixels * kShareChannels];
  const Block<Real> block = {values, interleaved ? share.channels : 1,
                             interleaved ? 1 : kChunkPixels, share.first_channel, share.channels};
  for (const int32_t index : share.regions) {
    const auto region = ResolveRegion<Real>(tables.bytes().data(), job, index);
    const int pixels = region.height * region.width;
    for (int first = 0; first < pixels; first += kChunkPixels) {
      const int count = std::min(kChunkPixels, pixels - first);
      ReadIncoming(region, first, count, block);
      for (int sample = 0; sample < region.samples_y * region.samples_x; ++sample) {
        Locate(region, first, count, sample, 1, at);
        for (int i = 0; i < count; ++i)
          lists[i].Set(point::TapsAt<kFilter>(region, {at.x[i], at.y[i]}), strides, 0);
        Scatter(lists, count, block, strides.channel, sums + start);
      }
    }
  }

  if (job.gradients.sums == job.gradients.sources) return;
  Pixels::Floating(source_type, [&]<typename Pixel>() HWY_ATTR {
    for_each_span([&](int64_t first, int64_t count) HWY_ATTR {
      ConvertValues<Real, Pixel>(sums + first, count, 1, 0,
                                 static_cast<Pixel*>(job.gradients.sources) + first);
    });
  });
}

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

template <typename Pixel, Filter kFilter>
void SumRegionGradient(const LaunchTables& tables, Tile tile) {
  using Real = RealFor<Pixel>;
  const Job& job = tables.job(tile.job);
  if (job.gradients.regions == nullptr) return;
  const auto region = ResolveRegion<Real>(tables.bytes().data(), job, tile.region);
  const SourceEntry& source = region.source;
  const TileRange range = RangeOf(job, region.slot, tile.part);
  const int first = range.first_cell;
  const int count = range.end_cell - first;

  Coordinates<Real> at;
  ChunkTaps<Real, kFilter> taps;
  Footprint footprint;
  Locate(region, first, count, 0, 1, at);
  const auto bytes =
      source.pixel_stride == 1 ? ByteRowsOf<Pixel, kFilter>(source, region.channels) : std::nullopt;
  if (bytes) {
    FindTaps(region, at, *bytes, taps);
    FindFootprint(region, at, *bytes, footprint);
  } else {
    taps.listed_count = count;
    std::iota(taps.listed_pixels, taps.listed_pixels + count, 0);
  }

  point::CoordinateGradient<Real, kFilter> gradients[kChunkPixels];
  for (int i = 0; i < count; ++i) gradients[i].Start(region, {at.x[i], at.y[i]});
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

  Real* output = point::CoordinateGradients(job, region) + int64_t{2} * first;
  auto next_listed = listed.begin();
  for (int i = 0; i < count; ++i) {
    if (next_listed != listed.end() && *next_listed == i) {
      ++next_listed;
    } else {
      // The gradient is linear in the taps, so their sums stand in for one channel.
      int tap = 0;
      gradients[i].AddChannel(1, 0, [&](int64_t) { return products.sums[tap++][i]; });
    }
    gradients[i].Write(output + 2 * i);
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

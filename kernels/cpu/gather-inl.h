// The third stage of the CPU kernel: reads the taps and blends them.

#if defined(GRIDSNIP_CPU_GATHER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_GATHER_INL_H_
#undef GRIDSNIP_CPU_GATHER_INL_H_
#else
#define GRIDSNIP_CPU_GATHER_INL_H_
#endif

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "gridsnip/kernels/cpu/lookahead-inl.h"
#include "gridsnip/kernels/cpu/runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Blends the regular pixels of `kChannels` interleaved channels into rows of `values`.
template <int kChannels, typename Pixel, typename Real, Filter kFilter>
HWY_NOINLINE void BlendSquares(const Pixel* plane, int64_t row_bytes,
                               const ChunkTaps<Real, kFilter>& taps, const Lookahead& ahead,
                               Real* HWY_RESTRICT values, int64_t channel_pitch) {
  constexpr int kTaps = TapCount(kFilter);
  const Lanes<Real> d;
  const int count = taps.count;
  const auto rows = TapRows<kFilter>(plane, row_bytes);
  Prefetcher<Pixel, kChannels> prefetcher(ahead);
  for (int64_t i = 0; i < count; i += kLanes<Real>) {
    prefetcher.Next(taps.byte_offsets + i);
    Vector<Real> sums[kChannels];
    HWY_UNROLL(4)
    for (int row = 0; row < kTaps; ++row) {
      const Runs<Pixel, kTaps * kChannels> runs(rows[row], taps.byte_offsets + i);
      HWY_UNROLL(4)
      for (int channel = 0; channel < kChannels; ++channel) {
        auto sum = runs[channel];
        if constexpr (kTaps > 1) {
          sum = hn::Mul(sum, hn::Load(d, taps.weights_x[0] + i));
          HWY_UNROLL(4)
          for (int tap = 1; tap < kTaps; ++tap) {
            sum = hn::MulAdd(runs[tap * kChannels + channel], hn::Load(d, taps.weights_x[tap] + i),
                             sum);
          }
          const auto weight = hn::Load(d, taps.weights_y[row] + i);
          sum = row == 0 ? hn::Mul(sum, weight) : hn::MulAdd(sum, weight, sums[channel]);
        }
        sums[channel] = sum;
      }
    }
    for (int channel = 0; channel < kChannels; ++channel) {
      hn::Store(sums[channel], d, values + channel * channel_pitch + i);
    }
  }
}

// Blends the listed pixels one value at a time, for any strides.
template <typename Pixel, typename Real, Filter kFilter>
HWY_NOINLINE void BlendListed(const SourceEntry& source, const ChunkTaps<Real, kFilter>& taps,
                              const Block<Real>& block) {
  for (int channel = 0; channel < block.channels; ++channel) {
    const auto* plane = PlaneOf<Pixel>(source, block.first_channel + channel);
    Real* values = block.values + channel * block.channel_pitch;
    for (int i = 0; i < taps.listed_count; ++i) {
      const auto& list = taps.lists[i];
      const auto blend = [&](int count) HWY_ATTR {
        Real sum = list.filled;
        for (int tap = 0; tap < count; ++tap) {
          sum += list.weights[tap] * hwy::ConvertScalarTo<Real>(plane[list.offsets[tap]]);
        }
        return sum;
      };
      constexpr int kAll = TapList<Real, kFilter>::kMost;
      values[taps.listed_pixels[i]] = list.count == kAll ? blend(kAll) : blend(list.count);
    }
  }
}

// Adds runs of `count` samples in order to rows of sums, which the first run may start.
template <typename Real>
HWY_NOINLINE void AddSamples(const Block<Real>& samples, int runs, int count, bool start,
                             const Block<Real>& sums) {
  const Lanes<Real> d;
  for (int channel = 0; channel < sums.channels; ++channel) {
    const Real* HWY_RESTRICT from = samples.values + channel * samples.channel_pitch;
    Real* HWY_RESTRICT to = sums.values + channel * sums.channel_pitch;
    for (int i = 0; i < count; i += kLanes<Real>) {
      auto sum = start ? hn::Zero(d) : hn::Load(d, to + i);
      for (int run = 0; run < runs; ++run) sum = hn::Add(sum, hn::LoadU(d, from + run * count + i));
      hn::Store(sum, d, to + i);
    }
  }
}

// Adds runs of `count` listed samples to a block, with vectors across neighbouring channels.
// Each pixel of the block has room for whole vectors.
template <typename Pixel, typename Real, Filter kFilter>
HWY_NOINLINE void BlendAcrossChannels(const SourceEntry& source,
                                      const ChunkTaps<Real, kFilter>& taps, int count, bool start,
                                      const Block<Real>& block,
                                      const BlockPrefetcher<Real>& prefetcher) {
  const Lanes<Real> d;
  const hn::Rebind<Pixel, Lanes<Real>> narrow;
  const auto* pixels = PlaneOf<Pixel>(source, block.first_channel);
  const int channels = block.channels;
  const Pixel* end = pixels + LastPixelOffset(source) + channels;
  const auto whole = [&](const Pixel* first) HWY_ATTR { return hn::LoadU(narrow, first); };
  // Part of a vector is slow to load, and the lanes past the channels are never written out.
  const auto guarded = [&](const Pixel* first) HWY_ATTR {
    return HWY_LIKELY(end - first >= kLanes<Real>) ? whole(first)
                                                   : hn::LoadN(narrow, first, end - first);
  };
  constexpr int kAll = TapList<Real, kFilter>::kMost;
  for (int i = 0; i < count; ++i) {
    prefetcher.Fetch(i);
    Real* HWY_RESTRICT values = block.values + int64_t{i} * block.pixel_pitch;
    const auto blend = [&]<int kVectors>(int channel, auto load) HWY_ATTR {
      Vector<Real> sums[kVectors];
      for (int k = 0; k < kVectors; ++k) {
        sums[k] = start ? hn::Zero(d) : hn::LoadU(d, values + channel + k * kLanes<Real>);
      }
      for (int sample = i; sample < taps.count; sample += count) {
        const auto& list = taps.lists[sample];
        for (auto& sum : sums) sum = hn::Add(sum, hn::Set(d, list.filled));
        for (int tap = 0; tap < list.count; ++tap) {
          const Pixel* first = pixels + list.offsets[tap] + channel;
          for (int k = 0; k < kVectors; ++k) {
            sums[k] = hn::MulAdd(Widen(d, load(first + k * kLanes<Real>)),
                                 hn::Set(d, list.weights[tap]), sums[k]);
          }
        }
      }
      for (int k = 0; k < kVectors; ++k) {
        hn::StoreU(sums[k], d, values + channel + k * kLanes<Real>);
      }
    };
    int channel = 0;
    if (kAll <= 4 && start && taps.count == count && taps.lists[i].count == kAll) {
      // One sample with all of its few taps, which can stay in registers.
      const Pixel* firsts[kAll];
      Vector<Real> weights[kAll];
      for (int tap = 0; tap < kAll; ++tap) {
        firsts[tap] = pixels + taps.lists[i].offsets[tap];
        weights[tap] = hn::Set(d, taps.lists[i].weights[tap]);
      }
      const auto blend_one = [&](auto load) HWY_ATTR {
        auto sum = hn::Zero(d);
        for (int tap = 0; tap < kAll; ++tap) {
          sum = hn::MulAdd(Widen(d, load(firsts[tap] + channel)), weights[tap], sum);
        }
        hn::StoreU(sum, d, values + channel);
      };
      for (; channel + kLanes<Real> <= channels; channel += kLanes<Real>) blend_one(whole);
      if (channel < channels) blend_one(guarded);
      continue;
    }
    for (; channel + 4 * kLanes<Real> <= channels; channel += 4 * kLanes<Real>) {
      blend.template operator()<4>(channel, whole);
    }
    for (; channel < channels; channel += kLanes<Real>) {
      blend.template operator()<1>(channel, guarded);
    }
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

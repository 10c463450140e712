// The second stage of the CPU kernel: reads the taps and blends them.

#if defined(GRIDSNIP_CPU_GATHER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_GATHER_INL_H_
#undef GRIDSNIP_CPU_GATHER_INL_H_
#else
#define GRIDSNIP_CPU_GATHER_INL_H_
#endif

#include <cstring>
#include <type_traits>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

using Words = hn::RebindToUnsigned<Lanes<float>>;

// Eight bytes from every second offset. Broadcasts and blends are several times as fast as the
// gather instruction, on AMD and on Intel with current microcode.
template <int kCount>
HWY_INLINE auto LoadEverySecond(const std::byte* base, const int32_t* offsets) {
  const hn::Repartition<uint64_t, Words> d;
  if constexpr (kCount == 1) {
    uint64_t bytes;
    std::memcpy(&bytes, base + offsets[0], sizeof(bytes));
    return hn::Set(d, bytes);
  } else {
    const auto lower = LoadEverySecond<kCount / 2>(base, offsets);
    const auto upper = LoadEverySecond<kCount / 2>(base, offsets + kCount);
    if constexpr (kCount == 2) {
      return hn::OddEven(upper, lower);
    } else if constexpr (kCount == 4) {
      return hn::OddEvenBlocks(upper, lower);
    } else {
      return hn::ConcatUpperLower(d, upper, lower);
    }
  }
}

// Element number `index` of each lane's run of 32-bit words.
template <typename Pixel, class V>
HWY_INLINE auto Unpack(const V* words, int index) {
  const Lanes<float> d;
  constexpr int kPerWord = 4 / sizeof(Pixel);
  constexpr int kBits = 8 * sizeof(Pixel);
  const V word = words[index / kPerWord];
  const int place = index % kPerWord;
  if constexpr (std::is_same_v<Pixel, float>) {
    return hn::BitCast(d, word);
  } else if constexpr (std::is_integral_v<Pixel>) {
    V element = place == 0 ? word : hn::ShiftRightSame(word, place * kBits);
    if (place < kPerWord - 1) element = hn::And(element, hn::Set(Words(), (1U << kBits) - 1));
    return hn::ConvertTo(d, hn::BitCast(hn::RebindToSigned<Words>(), element));
  } else {
    const auto halves = hn::BitCast(hn::Repartition<Pixel, Words>(), word);
    return place == 0 ? hn::PromoteEvenTo(d, halves) : hn::PromoteOddTo(d, halves);
  }
}

// The 8-byte loads that cover one row of a pixel's taps.
constexpr int LoadsPerRow(Filter filter, int pixel_bytes) {
  return (TapCount(filter) * pixel_bytes + 7) / 8;
}

// Blends the regular pixels of `kChannels` interleaved channels into rows of `values`.
template <typename Pixel, Filter kFilter, int kChannels>
HWY_NOINLINE void BlendSquares(const std::byte* plane, int row_bytes,
                               const ChunkTaps<float, kFilter>& taps, int count,
                               float* HWY_RESTRICT values, int channel_pitch) {
  constexpr int kTaps = TapCount(kFilter);
  constexpr int kLoads = LoadsPerRow(kFilter, kChannels * sizeof(Pixel));
  const Lanes<float> d;
  for (int i = 0; i < count; i += kLanes<float>) {
    hn::VFromD<Lanes<float>> sums[kChannels];
    HWY_UNROLL(4)
    for (int row = 0; row < kTaps; ++row) {
      hn::VFromD<Words> words[2 * kLoads];
      HWY_UNROLL(8)
      for (int load = 0; load < kLoads; ++load) {
        const std::byte* base = plane + int64_t{row} * row_bytes + 8 * load;
        const int32_t* offsets = taps.byte_offsets + i;
        const auto even = hn::BitCast(Words(), LoadEverySecond<kLanes<float> / 2>(base, offsets));
        const auto odd =
            hn::BitCast(Words(), LoadEverySecond<kLanes<float> / 2>(base, offsets + 1));
        words[2 * load] = hn::InterleaveEven(Words(), even, odd);
        words[2 * load + 1] = hn::InterleaveOdd(Words(), even, odd);
      }
      HWY_UNROLL(4)
      for (int channel = 0; channel < kChannels; ++channel) {
        auto sum = Unpack<Pixel>(words, channel);
        if constexpr (kTaps > 1) {
          sum = hn::Mul(sum, hn::Load(d, taps.weights_x[0] + i));
          HWY_UNROLL(4)
          for (int tap = 1; tap < kTaps; ++tap) {
            sum = hn::MulAdd(Unpack<Pixel>(words, tap * kChannels + channel),
                             hn::Load(d, taps.weights_x[tap] + i), sum);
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

// The hardware cannot foresee the jump from one plane to the next.
HWY_INLINE void Prefetch(const std::byte* plane, int row_bytes, const Footprint& footprint) {
  const std::byte* row = plane + footprint.offset;
  for (int i = 0; i < footprint.rows; ++i, row += row_bytes) {
    for (int byte = 0; byte < footprint.row_bytes; byte += 64) hwy::Prefetch(row + byte);
    hwy::Prefetch(row + footprint.row_bytes - 1);
  }
}

// Blends the listed pixels one value at a time, for any strides.
template <typename Pixel, typename Real, Filter kFilter>
HWY_NOINLINE void BlendListed(const SourceEntry& source, const ChunkTaps<Real, kFilter>& taps,
                              const Block<Real>& block) {
  for (int channel = 0; channel < block.channels; ++channel) {
    const Pixel* plane = static_cast<const Pixel*>(source.pixels) +
                         int64_t{block.first_channel + channel} * source.channel_stride;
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

// Blends pixels that are all listed, with vectors across neighbouring channels.
template <typename Pixel, typename Real, Filter kFilter>
HWY_NOINLINE void BlendAcrossChannels(const SourceEntry& source,
                                      const ChunkTaps<Real, kFilter>& taps,
                                      const Block<Real>& block) {
  const Lanes<Real> d;
  const hn::Rebind<Pixel, Lanes<Real>> narrow;
  const Pixel* pixels = static_cast<const Pixel*>(source.pixels) + block.first_channel;
  const int channels = block.channels;
  for (int i = 0; i < taps.listed_count; ++i) {
    const auto& list = taps.lists[i];
    Real* HWY_RESTRICT values = block.values + int64_t{i} * block.pixel_pitch;
    const auto blend = [&]<int kVectors>(int channel, auto load) HWY_ATTR {
      hn::VFromD<Lanes<Real>> sums[kVectors];
      for (auto& sum : sums) sum = hn::Set(d, list.filled);
      for (int tap = 0; tap < list.count; ++tap) {
        const Pixel* first = pixels + list.offsets[tap] + channel;
        for (int k = 0; k < kVectors; ++k) {
          sums[k] = hn::MulAdd(Widen(d, load(first + k * kLanes<Real>)),
                               hn::Set(d, list.weights[tap]), sums[k]);
        }
      }
      for (int k = 0; k < kVectors; ++k)
        hn::StoreU(sums[k], d, values + channel + k * kLanes<Real>);
    };
    const auto whole = [&](const Pixel* first) HWY_ATTR { return hn::LoadU(narrow, first); };
    int channel = 0;
    for (; channel + 4 * kLanes<Real> <= channels; channel += 4 * kLanes<Real>) {
      blend.template operator()<4>(channel, whole);
    }
    for (; channel < channels; channel += kLanes<Real>) {
      blend.template operator()<1>(channel, [&](const Pixel* first) HWY_ATTR {
        return hn::LoadN(narrow, first, channels - channel);
      });
    }
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

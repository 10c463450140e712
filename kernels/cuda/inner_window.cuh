// Reads samples that lie well within an image of a few interleaved channels, in few instructions.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "gridsnip/kernels/cuda/inner_taps.cuh"
#include "gridsnip/kernels/cuda/pixels.cuh"

namespace gridsnip::cuda {

// An integer in the low bits of a float is the denormal integer * 2^-149, which multiplies at full
// speed and needs no conversion. Weights carry 2^126, which leaves the sums short by 2^23.
template <typename Pixel>
constexpr float kWeightScale = std::is_integral_v<Pixel> ? 0x1p126F : 1;
template <typename Pixel>
constexpr float kSumScale = std::is_integral_v<Pixel> ? 0x1p23F : 1;

template <typename Pixel, Filter kFilter, int kChannels>
class InnerWindow {
  static constexpr int kTaps = TapCount(kFilter);
  static constexpr int kRowValues = kTaps * kChannels;
  // Bytes come as the aligned words that hold them, and one word more.
  static constexpr bool kReadsWords = sizeof(Pixel) == 1 && kRowValues > 3;
  static constexpr int kWords = kReadsWords ? DivideUp(kRowValues, 4) + 1 : kRowValues;
  static constexpr int kSpareColumns =
      kReadsWords ? DivideUp(4 * kWords - kRowValues, kChannels) : 0;
  static constexpr int kWordsInFlight = 24;
  // The nearest pixel can be in the source when its sample is not.
  static constexpr int kMargin = kFilter == Filter::kNearest ? 1 : 0;

 public:
  __device__ __forceinline__ explicit InnerWindow(const SourceEntry& source)
      : columns_(max(source.width - (kTaps - 1 + kSpareColumns + 2 * kMargin), 0)),
        rows_(max(source.height - (kTaps - 1 + 2 * kMargin), 0)),
        stride_(source.row_stride),
        skew_(kReadsWords ? reinterpret_cast<uintptr_t>(source.pixels) % 4 : 0),
        first_(static_cast<const Pixel*>(source.pixels) + kMargin * (stride_ + kChannels) - skew_) {
  }

  template <int kCount>
  struct Samples {
    point::Point<float> indices[kCount];
    uint32_t offsets[kCount];
  };

  // Puts samples at the indices `locate(n)`, and returns whether all are inner ones.
  template <int kCount, typename Locate>
  __device__ __forceinline__ bool Find(Samples<kCount>& samples, Locate locate) const {
    auto& [indices, offsets] = samples;
    bool inner = true;
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      indices[n] = locate(n);
      const uint32_t x = FirstTap(indices[n].x);
      const uint32_t y = FirstTap(indices[n].y);
      inner &= (x < columns_) & (y < rows_);
      offsets[n] = y * stride_ + (x * kChannels + skew_);
    }
    return inner;
  }

  template <int kCount>
  __device__ __forceinline__ void Add(const Samples<kCount>& samples,
                                      float (&sums)[kCount][kChannels]) const {
    const auto& [indices, offsets] = samples;
    constexpr int kBatch =
        std::bit_floor<unsigned>(std::clamp(kWordsInFlight / (kTaps * kWords), 1, kCount));
#pragma unroll
    for (int first = 0; first < kCount; first += kBatch) {
      uint32_t words[kBatch][kTaps][kWords];
#pragma unroll
      for (int n = 0; n < kBatch; ++n) {
#pragma unroll
        for (int i = 0; i < kTaps; ++i) ReadRow(offsets[first + n] + i * stride_, words[n][i]);
      }
      // Without this fence the assembler saves registers by waiting for each row in turn.
      __syncwarp(__activemask());
#pragma unroll
      for (int n = first; n < first + kBatch; ++n) {
        const InnerTaps<float, kFilter> taps(indices[n], kWeightScale<Pixel>);
#pragma unroll
        for (int i = 0; i < kTaps; ++i) {
#pragma unroll
          for (int j = 0; j < kRowValues; ++j) {
            const float value = ValueOf(words[n - first][i], offsets[n] + i * stride_, j);
            float& sum = sums[n][j % kChannels];
            sum = fma(taps.weights[i][j / kChannels], value, sum);
          }
        }
      }
    }
  }

 private:
  // Through a denormal too. Huge for an index that is negative or NaN.
  static __device__ __forceinline__ uint32_t FirstTap(float index) {
    const float first = point::FirstTap<kFilter>(point::Lane<float>(), index);
    return __float_as_uint(fma(first, 0x1p-149F, -kMargin * 0x1p-149F));
  }

  __device__ __forceinline__ void ReadRow(uint32_t offset, uint32_t (&words)[kWords]) const {
    using Word = std::conditional_t<std::is_integral_v<Pixel> && !kReadsWords, Pixel, uint32_t>;
    const Word* row =
        Step(reinterpret_cast<const Word*>(first_), kReadsWords ? offset / 4 : offset);
#pragma unroll
    for (int j = 0; j < kWords; ++j) words[j] = __ldg(row + j);
  }

  // Value number `j` of the row that was read from `offset`.
  static __device__ __forceinline__ float ValueOf(const uint32_t (&words)[kWords], uint32_t offset,
                                                  int j) {
    if constexpr (kReadsWords) {
      const uint32_t word = __funnelshift_r(words[j / 4], words[j / 4 + 1], offset * 8);
      return __uint_as_float(__byte_perm(word, 0, 0x4440 + j % 4));
    }
    return __uint_as_float(words[j]);
  }

  // Of the places that a sample's first tap may have.
  uint32_t columns_;
  uint32_t rows_;
  uint32_t stride_;
  uint32_t skew_;
  const Pixel* first_;
};

}  // namespace gridsnip::cuda

// Bilinear sampling of interleaved bytes, the commonest job, where instructions and not memory set
// the pace. A thread takes a short column of pixels and reads each row of taps as whole words.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/cuda/sample_any.cuh"

namespace gridsnip::cuda {

// A byte in the low bits of a float is the denormal byte * 2^-149, which multiplies at full speed
// and needs no conversion. Weights carry 2^126, which leaves the sums short by this factor.
inline constexpr float kByteWeightScale = 0x1p126F;
inline constexpr float kByteSumScale = 0x1p-23F;

// The two neighbouring pixels that start `offset` bytes past `words`.
template <int kChannels>
struct PixelPair {
  static constexpr int kWords = (2 * kChannels + 3) / 4;

#ifdef GS_BYTE_LOADS
  __device__ __forceinline__ PixelPair(const uint32_t* words, uint32_t offset) {
    const uint8_t* first = reinterpret_cast<const uint8_t*>(words) + offset;
#pragma unroll
    for (int i = 0; i < 2 * kChannels; ++i) bytes[i] = __ldg(first + i);
  }
  [[nodiscard]] __device__ __forceinline__ float Denormal(int index) const { return __uint_as_float(bytes[index]); }
  uint32_t bytes[2 * kChannels];
#else
  __device__ __forceinline__ PixelPair(const uint32_t* words, uint32_t offset) {
    const uint32_t* first = words + offset / 4;
    uint32_t loaded[kWords + 1];
#pragma unroll
    for (int i = 0; i < kWords; ++i) loaded[i] = __ldg(first + i);
#ifdef GS_ALWAYS
    loaded[kWords] = __ldg(first + kWords);
#else
    loaded[kWords] = offset % 4 + 2 * kChannels > 4 * kWords ? __ldg(first + kWords) : 0;
#endif
#pragma unroll
    for (int i = 0; i < kWords; ++i) bytes[i] = __funnelshift_r(loaded[i], loaded[i + 1], offset * 8);
  }

  [[nodiscard]] __device__ __forceinline__ float Denormal(int index) const {
    return __uint_as_float(__byte_perm(bytes[index / 4], 0, 0x4440 + index % 4));
  }

  uint32_t bytes[kWords];
#endif
};

template <int kChannels>
class ByteSource {
 public:
  __device__ __forceinline__ explicit ByteSource(const Region<float>& region)
      : skew_(reinterpret_cast<uintptr_t>(region.source.pixels) % 4),
        words_(reinterpret_cast<const uint32_t*>(static_cast<const uint8_t*>(region.source.pixels) - skew_)),
        row_stride_(region.source.row_stride),
        // Whole words reach up to three bytes past a pair of pixels, and must stay in the row.
        end_x_(region.x.last - DivideUp(3, kChannels)),
        end_y_(region.y.last) {}

  // Whether all four taps lie well within the source, where no padding rule applies.
  [[nodiscard]] __device__ __forceinline__ bool Surrounds(point::Point<float> index) const {
    return (index.x >= 0) & (index.y >= 0) & (index.x < end_x_) & (index.y < end_y_);
  }

  __device__ __forceinline__ void AddSample(point::Point<float> index, float (&sums)[kChannels]) const {
    const point::Lane<float> d;
    const int left = static_cast<int>(index.x);
    const int top = static_cast<int>(index.y);
    const uint32_t offset = top * row_stride_ + (left * kChannels + skew_);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const PixelPair<kChannels> pair(words_, offset + i * row_stride_);
      const float row_weight = point::TapWeight<Filter::kBilinear>(d, index.y - top, i) * kByteWeightScale;
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const float weight = row_weight * point::TapWeight<Filter::kBilinear>(d, index.x - left, j);
#pragma unroll
        for (int k = 0; k < kChannels; ++k) sums[k] = fma(weight, pair.Denormal(j * kChannels + k), sums[k]);
      }
    }
  }

 private:
  uint32_t skew_;
  const uint32_t* words_;
  uint32_t row_stride_;
  float end_x_;
  float end_y_;
};

// Adds one sample of each pixel of a cell. Rows past the crop repeat its last.
template <int kChannels>
__device__ __forceinline__ void AddCellSamples(const Region<float>& region, const ByteSource<kChannels>& source,
                                               int top, int column, int sample_y, int sample_x,
                                               float (&sums)[kByteRows][kChannels]) {
  const point::Lane<float> d;
  point::Point<float> points[kByteRows];
  point::LocateColumn(region, top, column, sample_y, sample_x, points);
  point::Point<float> indices[kByteRows];
  bool surrounded = true;
#pragma unroll
  for (int i = 0; i < kByteRows; ++i) {
    indices[i] = {point::ToIndex(d, region.x, points[i].x), point::ToIndex(d, region.y, points[i].y)};
    surrounded &= source.Surrounds(indices[i]);
  }
  if (__builtin_expect(surrounded, true)) {
#pragma unroll
    for (int i = 0; i < kByteRows; ++i) source.AddSample(indices[i], sums[i]);
    return;
  }
#pragma unroll
  for (int i = 0; i < kByteRows; ++i) {
    AddSample<Filter::kBilinear>(region, points[i], static_cast<const uint8_t*>(region.source.pixels), 1,
                                 kChannels, kByteSumScale, sums[i]);
  }
}

template <int kChannels>
__device__ __forceinline__ void SampleBytes(const BlockWork<float>& work) {
  const Region<float>& region = work.region;
  __shared__ float scales[kChannels];
  __shared__ float biases[kChannels];
  __shared__ int64_t planes[kChannels];
  if (threadIdx.x < kChannels) {
    const ChannelRule<float> rule = region.RuleOf(threadIdx.x);
    scales[threadIdx.x] = rule.scale / kByteSumScale;
    biases[threadIdx.x] = rule.bias;
    planes[threadIdx.x] = region.OutputIndex(0, rule.destination);
  }
  __syncthreads();

  const ByteSource<kChannels> source(region);
  const uint32_t width = region.slot.width;
  for (uint32_t cell = work.range.first_cell + threadIdx.x; cell < work.range.end_cell; cell += kThreads) {
    const int top = cell / width * kByteRows;
    const int column = cell % width;
    const int crop_rows = column < region.width ? region.height - top : 0;
    float sums[kByteRows][kChannels] = {};
    if (crop_rows > 0) {
#pragma unroll 1
      for (int y = 0; y < region.samples_y; ++y) {
#pragma unroll 1
        for (int x = 0; x < region.samples_x; ++x) AddCellSamples(region, source, top, column, y, x, sums);
      }
    }
    Pixels::Any(region.output_type, [&]<typename Output>() {
      const uint32_t row_stride = width * region.output_pixel_stride;
      Output* first = static_cast<Output*>(region.output) +
                      uint64_t{top * width + column} * static_cast<uint32_t>(region.output_pixel_stride);
      if (__builtin_expect(crop_rows >= kByteRows, true)) {
#pragma unroll
        for (int k = 0; k < kChannels; ++k) {
#pragma unroll
          for (int i = 0; i < kByteRows; ++i) {
            Store(first + planes[k] + i * row_stride, fma(sums[i][k], scales[k], biases[k]));
          }
        }
        return;
      }
#pragma unroll
      for (int i = 0; i < kByteRows; ++i) {
        if (top + i >= region.slot.height) break;
#pragma unroll
        for (int k = 0; k < kChannels; ++k) {
          Store(first + planes[k] + i * row_stride, i < crop_rows ? fma(sums[i][k], scales[k], biases[k]) : region.pad);
        }
      }
    });
  }
}

}  // namespace gridsnip::cuda

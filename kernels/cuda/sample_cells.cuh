// Sampling of images with a few interleaved channels: the commonest job, and one where instructions
// and not memory set the pace. A thread takes a short column of pixels, and hands them to the
// general path if a tap comes near the edge of the source.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/cuda/sample_items.cuh"

namespace gridsnip::cuda {

// What the block's threads read for every cell, side by side in shared memory.
template <int kChannels>
struct alignas(16) CellConstants {
  float scales[kChannels];
  float biases[kChannels];
  std::byte* outputs[kChannels];
  uint32_t output_pixel_bytes;
  uint32_t output_row_bytes;
};

// Reads `kCount` bytes as the aligned words that hold them, so up to three more on either side.
template <int kCount>
__device__ __forceinline__ void LoadBytes(const uint8_t* first, uint32_t (&bytes)[kCount]) {
  constexpr int kWords = (kCount + 3) / 4;
  const uint32_t skew = reinterpret_cast<uintptr_t>(first) % 4;
  const auto* aligned = reinterpret_cast<const uint32_t*>(first - skew);
  uint32_t words[kWords + 1];
#pragma unroll
  for (int i = 0; i < kWords; ++i) words[i] = __ldg(aligned + i);
  words[kWords] = skew + kCount > 4 * kWords ? __ldg(aligned + kWords) : 0;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const uint32_t word = __funnelshift_r(words[i / 4], words[i / 4 + 1], skew * 8);
    bytes[i] = __byte_perm(word, 0, 0x4440 + i % 4);
  }
}

template <typename Pixel, Filter kFilter, int kChannels>
class CellSampler {
  static constexpr int kRows = CellRows(kFilter);
  static constexpr int kRowValues = TapCount(kFilter) * kChannels;
  static constexpr bool kReadsWords = sizeof(Pixel) == 1 && kRowValues > 3;
  static constexpr int kSpareColumns = kReadsWords ? (3 + kChannels - 1) / kChannels : 0;
  // An integer in the low bits of a float is the denormal integer * 2^-149, which multiplies at
  // full speed and needs no conversion. Weights carry 2^126, which leaves the sums short by 2^23.
  static constexpr float kWeightScale = std::is_integral_v<Pixel> ? 0x1p126F : 1;
  static constexpr float kSumScale = std::is_integral_v<Pixel> ? 0x1p23F : 1;

 public:
  // Every thread of the block calls this.
  static __device__ __forceinline__ void Run(const BlockWork<float>& work) {
    const Region<float>& region = work.region;
    __shared__ CellConstants<kChannels> constants;
    if (threadIdx.x < kChannels) {
      const ChannelRule<float> rule = region.RuleOf(threadIdx.x);
      const int size = ElementSize(region.output_type);
      constants.scales[threadIdx.x] = rule.scale * kSumScale;
      constants.biases[threadIdx.x] = rule.bias;
      constants.outputs[threadIdx.x] =
          static_cast<std::byte*>(region.output) + region.OutputIndex(0, rule.destination) * size;
      if (threadIdx.x == 0) {
        constants.output_pixel_bytes = region.output_pixel_stride * size;
        constants.output_row_bytes = region.output_pixel_stride * size * region.slot.width;
      }
    }
    __syncthreads();
    if (region.coordinates == nullptr && region.sample_weight == 1) {
      SampleCells<true>(work, constants);
    } else {
      SampleCells<false>(work, constants);
    }
  }

 private:
  using Sums = float[kRows][kChannels];

  // `kPlain` promises a mapping and one sample per pixel.
  template <bool kPlain>
  static __device__ __forceinline__ void SampleCells(const BlockWork<float>& work,
                                                     const CellConstants<kChannels>& constants) {
    const uint32_t width = work.region.slot.width;
    const uint32_t row_step = kThreads / width * kRows;
    const uint32_t column_step = kThreads % width;
    uint32_t cell = work.range.first_cell + threadIdx.x;
    uint32_t top = cell / width * kRows;
    uint32_t column = cell % width;
    for (const uint32_t end = work.range.end_cell; cell < end; cell += kThreads) {
      RereadSharedMemory();
      Sums sums = {};
      if (SumInnerCell<kPlain>(work.region, top, column, sums)) {
        Write(work.region.output_type, constants, top, column, sums);
      } else {
        SampleEdgeCell(work.region, top, column);
      }
      top += row_step;
      column += column_step;
      if (column >= width) {
        column -= width;
        top += kRows;
      }
    }
  }

  template <bool kPlain>
  static __device__ __forceinline__ bool SumInnerCell(const Region<float>& region, int top,
                                                      int column, Sums& sums) {
    if (top + kRows > region.height || column >= region.width) return false;
    if constexpr (kPlain) {
      const float s = column + point::SampleOffset(0, 1.0F);
      const float t = top + point::SampleOffset(0, 1.0F);
      return AddInnerSamples(region, sums, [&](int i) {
        point::Point<float> at;
        point::MapPoint(point::Lane<float>(), region.mapping, s, i == 0 ? t : t + i, at.x, at.y);
        return at;
      });
    }
    bool inner = true;
    ForEachSample(region, [&](int y, int x) {
      inner = inner && AddInnerSamples(region, sums, [&](int i) {
                return point::Locate(region, top + i, column, y, x);
              });
    });
    return inner;
  }

  // Adds a sample of each pixel of a cell, at `locate(i)`, if all are inner ones.
  template <typename Locate>
  static __device__ __forceinline__ bool AddInnerSamples(const Region<float>& region, Sums& sums,
                                                         Locate locate) {
    point::Point<float> indices[kRows];
    bool inner = true;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      indices[i] = IndexOf(region, locate(i));
      inner &= IsInner<kFilter, kSpareColumns>(region, indices[i]);
    }
    if (!inner) return false;
#pragma unroll
    for (int i = 0; i < kRows; ++i) AddSample(region.source, indices[i], sums[i]);
    return true;
  }

  static __device__ __forceinline__ void AddSample(const SourceEntry& source,
                                                   point::Point<float> index,
                                                   float (&sums)[kChannels]) {
    const InnerTaps<float, kFilter> taps(index, kWeightScale);
    const uint32_t offset = taps.top * source.row_stride + taps.left * kChannels;
#pragma unroll
    for (int i = 0; i < TapCount(kFilter); ++i) {
      const Pixel* row =
          static_cast<const Pixel*>(source.pixels) + (offset + i * source.row_stride);
      uint32_t bits[kRowValues];
      if constexpr (kReadsWords) {
        LoadBytes(row, bits);
      } else {
        using Bits = std::conditional_t<std::is_integral_v<Pixel>, Pixel, uint32_t>;
#pragma unroll
        for (int j = 0; j < kRowValues; ++j)
          bits[j] = __ldg(reinterpret_cast<const Bits*>(row) + j);
      }
#pragma unroll
      for (int j = 0; j < kRowValues; ++j) {
        float& sum = sums[j % kChannels];
        sum = fma(taps.weights[i][j / kChannels], __uint_as_float(bits[j]), sum);
      }
    }
  }

  static __device__ __forceinline__ void Write(ElementType type,
                                               const CellConstants<kChannels>& constants, int top,
                                               int column, const Sums& sums) {
    const uint32_t offset =
        top * constants.output_row_bytes + column * constants.output_pixel_bytes;
    Pixels::Any(type, [&]<typename Output>() {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
#pragma unroll
        for (int k = 0; k < kChannels; ++k) {
          std::byte* place = constants.outputs[k] + (offset + i * constants.output_row_bytes);
          Store(reinterpret_cast<Output*>(place),
                fma(sums[i][k], constants.scales[k], constants.biases[k]));
        }
      }
    });
  }

  static __device__ __forceinline__ void SampleEdgeCell(const Region<float>& region, int top,
                                                        int column) {
    constexpr int kGroup = kChannels == 4 ? kWideGroup : kChannels;
#pragma unroll 1
    for (int row = top; row < min(top + kRows, region.slot.height); ++row) {
      SampleEdgeItem<Pixel, kFilter, kGroup>(
          region, {row * region.slot.width + column, row, column, {0, 1, kChannels - 1}, kGroup});
    }
  }
};

}  // namespace gridsnip::cuda

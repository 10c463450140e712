// Bilinear sampling of interleaved bytes: the commonest job, and one where instructions and not
// memory set the pace. A thread takes a short column of pixels. If all their taps lie within the
// source, no padding rule applies; otherwise it hands them to the general path.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/cuda/sample_any.cuh"

namespace gridsnip::cuda {

// A byte in the low bits of a float is the denormal byte * 2^-149, which multiplies at full speed
// and needs no conversion. Weights carry 2^126, which leaves the sums short by 2^23.
inline constexpr float kByteWeightScale = 0x1p126F;
inline constexpr float kByteSumScale = 0x1p23F;

// What the block's threads read for every cell, side by side in shared memory.
template <int kChannels>
struct alignas(16) ByteConstants {
  float scales[kChannels];
  float biases[kChannels];
  std::byte* outputs[kChannels];
  uint32_t output_pixel_bytes;
  uint32_t output_row_bytes;
};

template <int kChannels>
__device__ __forceinline__ void AddInnerSample(const SourceEntry& source, point::Point<float> index,
                                               float (&sums)[kChannels]) {
  const point::Lane<float> d;
  const int left = static_cast<int>(index.x);
  const int top = static_cast<int>(index.y);
  const uint32_t offset = top * source.row_stride + left * kChannels;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const float row_weight =
        point::TapWeight<Filter::kBilinear>(d, index.y - top, i) * kByteWeightScale;
    const uint8_t* pair =
        static_cast<const uint8_t*>(source.pixels) + (offset + i * source.row_stride);
#ifdef GS_WORDS
    constexpr int kWords = (2 * kChannels + 3) / 4;
    const uint32_t* first =
        reinterpret_cast<const uint32_t*>(reinterpret_cast<uintptr_t>(pair) & ~uintptr_t{3});
    uint32_t loaded[kWords + 1];
#pragma unroll
    for (int w = 0; w <= kWords; ++w) loaded[w] = __ldg(first + w);
#pragma unroll
    for (int w = 0; w < kWords; ++w)
      loaded[w] = __funnelshift_r(loaded[w], loaded[w + 1],
                                  static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pair)) * 8);
#endif
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const float weight = row_weight * point::TapWeight<Filter::kBilinear>(d, index.x - left, j);
#pragma unroll
      for (int k = 0; k < kChannels; ++k) {
#ifdef GS_WORDS
        sums[k] = fma(weight,
                      __uint_as_float(__byte_perm(loaded[(j * kChannels + k) / 4], 0,
                                                  0x4440 + (j * kChannels + k) % 4)),
                      sums[k]);
#else
        sums[k] = fma(weight, __uint_as_float(__ldg(pair + j * kChannels + k)), sums[k]);
#endif
      }
    }
  }
}

// Adds a sample of each pixel of a cell, at `locate(i)`, unless a tap lies outside the source.
template <int kChannels, typename Locate>
__device__ __forceinline__ bool AddInnerSamples(const Region<float>& region, Locate locate,
                                                float (&sums)[kByteRows][kChannels]) {
  // As unsigned bits, negative numbers and NaN are larger than any index.
  const auto is_inner = [](float index, const Axis<float>& axis) {
#ifdef GS_WORDS
    return __float_as_uint(index) < __float_as_uint(axis.last - 2);
#endif
    return __float_as_uint(index) < __float_as_uint(axis.last);
  };
  const point::Lane<float> d;
  point::Point<float> indices[kByteRows];
  bool inner = true;
#pragma unroll
  for (int i = 0; i < kByteRows; ++i) {
    const point::Point<float> at = locate(i);
    indices[i] = {point::ToIndex(d, region.x, at.x), point::ToIndex(d, region.y, at.y)};
    inner = inner & is_inner(indices[i].x, region.x) & is_inner(indices[i].y, region.y);
  }
  if (!inner) return false;
#pragma unroll
  for (int i = 0; i < kByteRows; ++i) AddInnerSample(region.source, indices[i], sums[i]);
  return true;
}

// `kPlain` promises a mapping and one sample per pixel. False if the cell needs the general path.
template <bool kPlain, int kChannels>
__device__ __forceinline__ bool SampleInnerCell(const Region<float>& region,
                                                const ByteConstants<kChannels>& constants, int top,
                                                int column) {
  if (top + kByteRows > region.height || column >= region.width) return false;
  float sums[kByteRows][kChannels] = {};
  bool inner = true;
  if constexpr (kPlain) {
    const float s = column + point::SampleOffset(0, 1.0F);
    const float t = top + point::SampleOffset(0, 1.0F);
    const auto locate = [&](int i) {
      point::Point<float> at;
      point::MapPoint(point::Lane<float>(), region.mapping, s, i == 0 ? t : t + i, at.x, at.y);
      return at;
    };
    inner = AddInnerSamples(region, locate, sums);
  } else {
    ForEachSample(region, [&](int y, int x) {
      inner =
          inner &&
          AddInnerSamples(
              region, [&](int i) { return point::Locate(region, top + i, column, y, x); }, sums);
    });
  }
  if (!inner) return false;

  Pixels::Any(region.output_type, [&]<typename Output>() {
    const uint32_t offset =
        top * constants.output_row_bytes + column * constants.output_pixel_bytes;
#pragma unroll
    for (int i = 0; i < kByteRows; ++i) {
#pragma unroll
      for (int k = 0; k < kChannels; ++k) {
        Store(reinterpret_cast<Output*>(constants.outputs[k] +
                                        (offset + i * constants.output_row_bytes)),
              fma(sums[i][k], constants.scales[k], constants.biases[k]));
      }
    }
  });
  return true;
}

// Out of line, so that it costs the loop around it no registers.
template <int kChannels>
__device__ __noinline__ void SampleEdgeCell(const Region<float>& region, int top, int column) {
  __builtin_assume(__isShared(&region));
#pragma unroll 1
  for (int row = top; row < min(top + kByteRows, region.slot.height); ++row) {
    SampleItem<uint8_t, Filter::kBilinear, kChannels>(
        region, {row * region.slot.width + column, row, column, {0, 1, kChannels - 1}, kChannels});
  }
}

template <bool kPlain, int kChannels>
__device__ __forceinline__ void SampleByteCells(const BlockWork<float>& work,
                                                const ByteConstants<kChannels>& constants) {
  const uint32_t width = work.region.slot.width;
  const uint32_t row_step = kThreads / width * kByteRows;
  const uint32_t column_step = kThreads % width;
  uint32_t cell = work.range.first_cell + threadIdx.x;
  uint32_t top = cell / width * kByteRows;
  uint32_t column = cell % width;
  for (const uint32_t end = work.range.end_cell; cell < end; cell += kThreads) {
    RereadSharedMemory();
    if (!SampleInnerCell<kPlain>(work.region, constants, top, column)) {
      SampleEdgeCell<kChannels>(work.region, top, column);
    }
    top += row_step;
    column += column_step;
    if (column >= width) {
      column -= width;
      top += kByteRows;
    }
  }
}

template <int kChannels>
__device__ __forceinline__ void SampleBytes(const BlockWork<float>& work) {
  const Region<float>& region = work.region;
  __shared__ ByteConstants<kChannels> constants;
  if (threadIdx.x < kChannels) {
    const ChannelRule<float> rule = region.RuleOf(threadIdx.x);
    const int size = ElementSize(region.output_type);
    constants.scales[threadIdx.x] = rule.scale * kByteSumScale;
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
    SampleByteCells<true>(work, constants);
  } else {
    SampleByteCells<false>(work, constants);
  }
}

}  // namespace gridsnip::cuda

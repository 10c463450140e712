// Sampling of images with a few interleaved channels: the commonest job, and one where instructions
// and not memory set the pace. A thread walks down a column, a few pixels at a step, and hands a
// step to the general path if a tap comes near the edge of the source.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/cuda/inner_window.cuh"
#include "gridsnip/kernels/cuda/sample_items.cuh"

namespace gridsnip::cuda {

// Where each channel goes, side by side in shared memory.
struct CellOutputs {
  __device__ __forceinline__ void Fill(const Region<float>& region, float sum_scale) {
    const int size = ElementSize(region.output_type);
#pragma unroll 1
    for (int k = 0; k < region.channels; ++k) {
      const ChannelRule<float> rule = region.channel_rules != nullptr
                                          ? region.channel_rules[k]
                                          : ChannelRule<float>{.destination = k};
      channels[k] = {
          static_cast<std::byte*>(region.output) + region.OutputIndex(0, rule.destination) * size,
          rule.scale * sum_scale, rule.bias};
    }
    pixel_bytes = region.output_pixel_stride * size;
  }

  struct alignas(16) {
    std::byte* first;
    float scale;
    float bias;
  } channels[4];
  uint32_t pixel_bytes;
};

template <typename Pixel, Filter kFilter, int kChannels>
class CellSampler {
  static constexpr int kRows = StepRows(kFilter);
  static constexpr int kColumns = kWarp / kCellLanes;
  // The rows that the lanes of a cell take in a step.
  static constexpr int kStep = kRows * kCellLanes;
  using Window = InnerWindow<Pixel, kFilter, kChannels>;
  using Sums = float[kRows][kChannels];

 public:
  static __device__ __forceinline__ void Run(const BlockWork<float>& work,
                                             const CellOutputs& outputs) {
    const Region<float>& region = work.region;
#pragma unroll 1
    for (int cell = work.range.first_cell + threadIdx.x / kWarp * kColumns + threadIdx.x % kColumns;
         cell < work.range.end_cell; cell += kThreads / kCellLanes) {
      RereadSharedMemory();
      const uint32_t width = region.slot.width;
      const int rows = work.job().tiling.cell_rows;
      const int column = cell % width;
      const int top = cell / width * rows;
      const int bottom = min(top + rows, region.slot.height);
#pragma unroll 1
      for (int row = top; row < bottom; row += kStep) {
        RereadSharedMemory();
        row = region.coordinates == nullptr && region.sample_weight == 1
                  ? Walk</*kPlain=*/true>(region, outputs, row, bottom, column)
                  : Walk</*kPlain=*/false>(region, outputs, row, bottom, column);
        if (row < bottom) SampleEdgeStep(region, row, bottom, column);
      }
    }
  }

 private:
  static __device__ __forceinline__ int Lane() { return threadIdx.x % kWarp / kColumns; }

  // Writes steps from `top` while they are inner ones, and returns the row where it stopped.
  // `kPlain` promises a mapping and one sample per pixel.
  template <bool kPlain>
  static __device__ __forceinline__ int Walk(const Region<float>& region,
                                             const CellOutputs& outputs, int top, int bottom,
                                             int column) {
    if (column >= region.width || region.height < kStep) return top;
    const Window window(region.source);
    const Mapping<float> mapping = region.mapping;
    // A step that would pass the end of its slot moves up, and gives some pixels the same bits
    // again.
    const int end =
        region.height == region.slot.height ? bottom : min(bottom, region.height - kStep + 1);
#pragma unroll 1
    for (; top < end; top += kStep) {
      const int row = min(top, region.slot.height - kStep) + Lane();
      Sums sums = {};
      typename Window::template Samples<kRows> samples;
      if constexpr (kPlain) {
        const float s = column + point::SampleOffset(0, 1.0F);
        const float t = row + point::SampleOffset(0, 1.0F);
        const bool inner = window.Find(samples, [&](int i) {
          point::Point<float> at;
          point::MapPoint(point::Lane<float>(), mapping, s, i == 0 ? t : t + i * kCellLanes, at.x,
                          at.y);
          return IndexOf(region, at);
        });
        if (!inner) break;
        window.Add(samples, sums);
      } else {
        bool inner = true;
        ForEachSample(region, [&](int y, int x) {
          inner = inner && window.Find(samples, [&](int i) {
            return IndexOf(region, point::Locate(region, row + i * kCellLanes, column, y, x));
          });
          if (inner) window.Add(samples, sums);
        });
        if (!inner) break;
      }
      Write(region, outputs, row, column, kPlain ? 1 : region.sample_weight, sums);
    }
    return top;
  }

  static __device__ __forceinline__ void Write(const Region<float>& region,
                                               const CellOutputs& outputs, int row, int column,
                                               float weight, const Sums& sums) {
    const uint32_t width = region.slot.width;
    const uint32_t pixel = row * width + column;
    Pixels::Any(region.output_type, [&]<typename Output>() {
      const CellOutputs own = outputs;
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
#pragma unroll
        for (int k = 0; k < kChannels; ++k) {
          const auto [first, scale, bias] = own.channels[k];
          std::byte* place = Step(first, pixel + i * kCellLanes * width, own.pixel_bytes);
          Store(reinterpret_cast<Output*>(place), fma(sums[i][k], scale * weight, bias));
        }
      }
    });
  }

  static __device__ __forceinline__ void SampleEdgeStep(const Region<float>& region, int top,
                                                        int bottom, int column) {
    constexpr int kGroup = kChannels == 4 ? kWideGroup : kChannels;
#pragma unroll 1
    for (int row = top + Lane(); row < min(top + kStep, bottom); row += kCellLanes) {
      SampleEdgeItem<Pixel, kFilter, kGroup>(
          region, {row * region.slot.width + column, row, column, {0, 1, kChannels - 1}, kGroup});
    }
  }
};

}  // namespace gridsnip::cuda

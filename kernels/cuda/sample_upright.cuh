// Sampling of upright regions from many planes, with several samples for each pixel, as in
// RoIAlign. The cache serves a warp one line at a time, so here each load stays within one row
// of the source: the lanes take the taps along it, and add their sums up at the end.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/cuda/sample_items.cuh"

namespace gridsnip::cuda {

// Lies in shared memory. Every thread of the block calls `Run`.
template <typename Pixel, Filter kFilter>
class UprightSampler {
  using Real = RealFor<Pixel>;
  // Along each side of a crop.
  static constexpr int kMostTaps = 256;
  // These share a pixel.
  static constexpr int kLanes = 4;
  static constexpr int kStripColumns = kWarp / kLanes;
  static constexpr int kChannels = 8;
  static constexpr int kLeastChannels = 16;
  static constexpr int kTaps = TapCount(kFilter);

 public:
  // The order of the sums depends on this, so it asks nothing about the tile.
  static __device__ __forceinline__ bool Suits(const Region<Real>& region) {
    return IsUpright(region) && region.source.pixel_stride == 1 &&
           region.channels >= kLeastChannels && region.samples_x * kTaps >= kLanes &&
           region.width <= kMostTaps / (region.samples_x * kTaps) &&
           region.height <= kMostTaps / (region.samples_y * kTaps);
  }

  __device__ __forceinline__ void Run(const BlockWork<Real>& work) {
    const Region<Real>& region = work.region;
    const TileRange& range = work.range;
    ListTaps(region);
    __syncthreads();
    const uint32_t width = region.slot.width;
    const uint32_t strips_across = DivideUp<uint32_t>(width, kStripColumns);
    const uint32_t top = range.first_cell / width;
    const uint32_t rows = DivideUp<uint32_t>(range.end_cell, width) - top;
    // With few channels, lower strips keep every warp busy.
    const int depth = range.end_channel - range.first_channel > kChannels ? kLanes : kLanes / 2;
    const uint32_t strips = DivideUp<uint32_t>(rows, depth) * strips_across;
    uint32_t strip = threadIdx.x / kWarp;
    for (int channel = range.first_channel; channel < range.end_channel; channel += kChannels) {
#pragma unroll 1
      for (; strip < strips; strip += kThreads / kWarp) {
        RereadSharedMemory();
        const int band = strips_across == 1 ? strip : strip / strips_across;
        const int column =
            (strip - band * strips_across) * kStripColumns + threadIdx.x % kWarp / kLanes;
        // The last channels overlap those before them, which get the same bits again.
        SampleStrip(work, top + band * depth, depth, column,
                    min(channel, region.channels - kChannels));
      }
      strip -= strips;
    }
  }

 private:
  struct alignas(2 * sizeof(Real)) Tap {
    Real weight;
    // Negative for one that has the fill value.
    int index;
  };
  using Sums = Real[kChannels];

  // Half of the threads take each side.
  __device__ __forceinline__ void ListTaps(const Region<Real>& region) {
    const bool across = threadIdx.x < kThreads / 2;
    const uint32_t samples = across ? region.samples_x : region.samples_y;
    const uint32_t count = samples * (across ? region.width : region.height);
    Tap* list = across ? across_ : down_;
#pragma unroll 1
    for (uint32_t n = threadIdx.x % (kThreads / 2); n < count; n += kThreads / 2) {
      const auto taps = point::UprightTaps<kFilter>(region, across, n / samples, n % samples);
#pragma unroll
      for (int i = 0; i < kTaps; ++i) {
        list[n * kTaps + i] = {taps.weight[i], taps.inside[i] ? taps.index[i] : -1};
      }
    }
  }

  // Each of the lanes that share a column ends up with one of its rows, so that the pixels which
  // the warp writes together lie side by side.
  __device__ __forceinline__ void SampleStrip(const BlockWork<Real>& work, int top, int depth,
                                              int column, int channel) const {
    const Region<Real>& region = work.region;
    const TileRange& range = work.range;
    const int own_row = top + threadIdx.x % kLanes;
    Sums own = {};
    const int wide = region.samples_x * kTaps;
#pragma unroll 1
    for (int j = 0; j < wide; j += kLanes) {
      const int tap = j + threadIdx.x % kLanes;
      const bool has_tap = tap < wide && column < region.width;
      const Tap x = across_[has_tap ? column * wide + tap : 0];
      const SourceEntry source = region.source;
      const Pixel* first =
          Step(static_cast<const Pixel*>(source.pixels) + x.index, source.channel_stride, channel);
      const int high = region.samples_y * kTaps;
      const Tap* y = down_ + top * high;
#pragma unroll 1
      for (int row = top, bottom = min(top + depth, region.height); row < bottom; ++row) {
        Sums sums = {};
        const Tap* end = y + high;
#pragma unroll 1
        do {
          if ((x.index | y[0].index | y[kTaps - 1].index) >= 0) {
            AddTaps<true>(region, source, first, x, y, sums);
          } else {
            AddTaps<false>(region, source, first, x, y, sums);
          }
        } while ((y += kTaps) < end);
#pragma unroll
        for (int k = 0; k < kChannels; ++k) {
          if (!has_tap) sums[k] = 0;
          sums[k] += __shfl_xor_sync(~0U, sums[k], 2);
          sums[k] += __shfl_xor_sync(~0U, sums[k], 1);
          if (row == own_row) own[k] += sums[k];
        }
      }
    }
    RereadSharedMemory();
    const int pixel = own_row * region.slot.width + column;
    if (own_row >= top + depth || column >= region.slot.width || pixel < range.first_cell ||
        pixel >= range.end_cell) {
      return;
    }
    WriteGroup(region, {pixel, own_row, column, {channel, 1, channel + kChannels - 1}},
               own_row < region.height && column < region.width, own);
  }

  template <bool kInside>
  static __device__ __forceinline__ void AddTaps(const Region<Real>& region,
                                                 const SourceEntry& source, const Pixel* first,
                                                 Tap x, const Tap* y, Sums& sums) {
#pragma unroll
    for (int i = 0; i < kTaps; ++i) {
      const Pixel* tap = Step(first, source.row_stride, y[i].index);
#pragma unroll
      for (uint32_t k = 0; k < kChannels; ++k) {
        const Real value = kInside || (x.index | y[i].index) >= 0
                               ? Load<Real>(k == 0 ? tap : Step(tap, source.channel_stride, k))
                               : region.fill;
        sums[k] = fma(y[i].weight * x.weight, value, sums[k]);
      }
    }
  }

  Tap across_[kMostTaps];
  Tap down_[kMostTaps];
};

}  // namespace gridsnip::cuda

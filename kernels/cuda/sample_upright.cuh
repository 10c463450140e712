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
  static constexpr int kChannels = 16;
  static constexpr int kTaps = TapCount(kFilter);

 public:
  // The order of the sums depends on this, so it asks nothing about the tile.
  static __device__ __forceinline__ bool Suits(const Region<Real>& region) {
    const Mapping<Real>& map = region.mapping;
    return region.coordinates == nullptr && region.source.pixel_stride == 1 &&
           region.channels >= kChannels && region.samples_x * kTaps >= kLanes &&
           region.width <= kMostTaps / (region.samples_x * kTaps) &&
           region.height <= kMostTaps / (region.samples_y * kTaps) && map.x.per_t == 0 &&
           map.x.per_st == 0 && map.y.per_s == 0 && map.y.per_st == 0 && map.w.per_s == 0 &&
           map.w.per_t == 0;
  }

  __device__ __forceinline__ void Run(const BlockWork<Real>& work) {
    const Region<Real>& region = work.region;
    const TileRange& range = work.range;
    ListTaps</*kAcross=*/true>(region, across_);
    ListTaps</*kAcross=*/false>(region, down_);
    __syncthreads();
    const uint32_t width = region.slot.width;
    const uint32_t strips_across = DivideUp<uint32_t>(width, kStripColumns);
    const uint32_t top = range.first_cell / width;
    const uint32_t strips = (DivideUp<uint32_t>(range.end_cell, width) - top) * strips_across;
    uint32_t strip = threadIdx.x / kWarp;
    for (int channel = range.first_channel; channel < range.end_channel; channel += kChannels) {
#pragma unroll 1
      for (; strip < strips; strip += kThreads / kWarp) {
        RereadSharedMemory();
        const int row = top + (strips_across == 1 ? strip : strip / strips_across);
        const int column =
            (strip - (row - top) * strips_across) * kStripColumns + threadIdx.x % kWarp / kLanes;
        // The last channels overlap those before them, which get the same bits again.
        SampleStrip(work, row, column, min(channel, region.channels - kChannels));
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

  template <bool kAcross>
  static __device__ __forceinline__ void ListTaps(const Region<Real>& region, Tap* list) {
    const uint32_t samples = kAcross ? region.samples_x : region.samples_y;
    const uint32_t count = samples * (kAcross ? region.width : region.height);
    const Axis<Real>& axis = kAcross ? region.x : region.y;
#pragma unroll 1
    for (uint32_t n = threadIdx.x; n < count; n += kThreads) {
      const Real at = kAcross ? point::Locate(region, 0, n / samples, 0, n % samples).x
                              : point::Locate(region, n / samples, 0, n % samples, 0).y;
      const bool kept = point::IsWithin(point::Lane<Real>(), at, axis.keep_low, axis.keep_high);
      const auto taps = point::TapsAlong<kFilter>(axis, region.padding, at, kept);
#pragma unroll
      for (int i = 0; i < kTaps; ++i) {
        list[n * kTaps + i] = {taps.weight[i], taps.inside[i] ? taps.index[i] : -1};
      }
    }
  }

  __device__ __forceinline__ void SampleStrip(const BlockWork<Real>& work, int row, int column,
                                              int channel) const {
    const Region<Real>& region = work.region;
    const TileRange& range = work.range;
    const int pixel = row * region.slot.width + column;
    const bool in_tile =
        column < region.slot.width && pixel >= range.first_cell && pixel < range.end_cell;
    const bool in_crop = row < region.height && column < region.width;
    Real sums[kChannels] = {};
    if (in_tile && in_crop) AddTaps(region, row, column, channel, sums);
    Exchange<kChannels / 2, 2>(sums);
    Exchange<kChannels / 4, 1>(sums);
    constexpr int kOwn = kChannels / kLanes;
    const int first = channel + threadIdx.x % kLanes * kOwn;
    RereadSharedMemory();
    if (!in_tile) return;
    Real own[kOwn];
#pragma unroll
    for (int k = 0; k < kOwn; ++k) own[k] = sums[k];
    WriteGroup(region, {pixel, row, column, {first, 1, first + kOwn - 1}}, in_crop, own);
  }

  // This lane's share of a pixel's taps.
  __device__ __forceinline__ void AddTaps(const Region<Real>& region, int row, int column,
                                          int channel, Real (&sums)[kChannels]) const {
    const SourceEntry& source = region.source;
    const int wide = region.samples_x * kTaps;
    const int high = region.samples_y * kTaps;
    const uint32_t plane = source.channel_stride;
    const Pixel* first = static_cast<const Pixel*>(source.pixels) + uint64_t{plane} * channel;
#pragma unroll 1
    for (int j = threadIdx.x % kLanes; j < wide; j += kLanes) {
      const Tap x = across_[column * wide + j];
#pragma unroll 1
      for (int i = 0; i < high; ++i) {
        const Tap y = down_[row * high + i];
        const Pixel* tap = Step(Step(first, x.index), source.row_stride, y.index);
        const Real weight = y.weight * x.weight;
        if ((x.index | y.index) < 0) {
#pragma unroll
          for (Real& sum : sums) sum = fma(weight, region.fill, sum);
          continue;
        }
#pragma unroll
        for (uint32_t k = 0; k < kChannels; ++k) {
          sums[k] = fma(weight, Load<Real>(Step(tap, plane, k)), sums[k]);
        }
      }
    }
  }

  // Of two lanes `kDistance` apart, each adds up one half of their 2 * `kHalf` sums.
  template <int kHalf, int kDistance>
  static __device__ __forceinline__ void Exchange(Real (&sums)[kChannels]) {
    const bool upper = (threadIdx.x & kDistance) != 0;
#pragma unroll
    for (int k = 0; k < kHalf; ++k) {
      sums[k] = (upper ? sums[kHalf + k] : sums[k]) +
                __shfl_xor_sync(~0U, upper ? sums[k] : sums[kHalf + k], kDistance);
    }
  }

  Tap across_[kMostTaps];
  Tap down_[kMostTaps];
};

}  // namespace gridsnip::cuda

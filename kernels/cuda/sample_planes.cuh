// Sampling of many planes, where the wait for memory sets the pace. A block copies the window that
// its tile covers into shared memory, for as many planes at a time as fit.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

#include <climits>
#include <cstdint>

#include "gridsnip/kernels/cuda/sample_items.cuh"

namespace gridsnip::cuda {

// Every thread of the block calls each function.
template <typename Pixel, Filter kFilter>
class PlaneSampler {
  using Real = RealFor<Pixel>;
  static constexpr int kTaps = TapCount(kFilter);
  static constexpr int kPixelsEach = kWindowCells / kThreads;
  // The pixels that one copy moves.
  static constexpr int kChunk = 16 / sizeof(Pixel);

 public:
  // Returns false, with nothing written, if the source or the window does not suit.
  __device__ __forceinline__ bool Run(const BlockWork<Real>& work) {
    const Region<Real>& region = work.region;
    const TileRange& range = work.range;
    const SourceEntry& source = region.source;
    if (source.pixel_stride != 1 || reinterpret_cast<uintptr_t>(source.pixels) % 16 != 0 ||
        (source.row_stride | source.channel_stride | source.width) % kChunk != 0) {
      return false;
    }
    const int4 box = Aim(work);
    const int left = box.x / kChunk * kChunk;
    const uint32_t across = DivideUp(box.z - left, kChunk);
    // A window much larger than its taps would cost more than it saves.
    if (box.z == 0 || uint64_t{across} * (box.w - box.y) > range.end_cell - range.first_cell) {
      return false;
    }
    const Window window = {left, box.y, across, across * (box.w - box.y)};
    const int batch = kWindowBytes / 16 / window.chunks;
#pragma unroll 1
    for (int first = range.first_channel; first < range.end_channel; first += batch) {
      const int count = min(batch, range.end_channel - first);
      Fetch(source, window, first, count);
      __syncthreads();
      Write(work, window, first, count);
      __syncthreads();
    }
#pragma unroll
    for (int n = 0; n < kPixelsEach; ++n) {
      if (inner_[n]) continue;
      const Item item = ItemOf(work, n);
      if (item.pixel < range.end_cell) SampleEdgeItem<Pixel, kFilter, kWideGroup>(region, item);
    }
    return true;
  }

 private:
  struct Window {
    int left;
    int top;
    // Chunks in a row, and in all.
    uint32_t across;
    uint32_t chunks;
  };

  static __device__ __forceinline__ Pixel* Planes() {
    extern __shared__ uint4 chunks[];
    return reinterpret_cast<Pixel*>(chunks);
  }

  static __device__ __forceinline__ Item ItemOf(const BlockWork<Real>& work, int n) {
    const uint32_t pixel = work.range.first_cell + n * kThreads + threadIdx.x;
    const uint32_t width = work.region.slot.width;
    return {.pixel = static_cast<int>(pixel),
            .row = static_cast<int>(pixel / width),
            .column = static_cast<int>(pixel % width),
            .channels = {work.range.first_channel, 1, work.range.end_channel - 1},
            .group_distance = kWideGroup};
  }

  // Finds this thread's taps. Returns the left, top, right and bottom of the block's inner ones.
  __device__ __forceinline__ int4 Aim(const BlockWork<Real>& work) {
    namespace cg = cooperative_groups;
    const Region<Real>& region = work.region;
    const auto join = [](int4 a, int4 b) {
      return int4{min(a.x, b.x), min(a.y, b.y), max(a.z, b.z), max(a.w, b.w)};
    };
    int4 box = {INT_MAX, INT_MAX, 0, 0};
#pragma unroll
    for (int n = 0; n < kPixelsEach; ++n) {
      const Item item = ItemOf(work, n);
      const bool in_crop = item.pixel < work.range.end_cell && item.row < region.height &&
                           item.column < region.width;
      const auto index = IndexOf(
          region, point::Locate(region, in_crop ? item.row : 0, in_crop ? item.column : 0, 0, 0));
      inner_[n] = in_crop && IsInner<kFilter>(region, index);
      const auto& taps = taps_[n] = InnerTaps<Real, kFilter>(index);
      if (inner_[n]) box = join(box, {taps.left, taps.top, taps.left + kTaps, taps.top + kTaps});
    }
    __shared__ int4 boxes[kThreads / kWarp];
    const auto warp = cg::tiled_partition<kWarp>(cg::this_thread_block());
    box = {cg::reduce(warp, box.x, cg::less<int>()), cg::reduce(warp, box.y, cg::less<int>()),
           cg::reduce(warp, box.z, cg::greater<int>()),
           cg::reduce(warp, box.w, cg::greater<int>())};
    if (warp.thread_rank() == 0) boxes[threadIdx.x / kWarp] = box;
    __syncthreads();
#pragma unroll
    for (const int4 other : boxes) box = join(box, other);
    return box;
  }

  static __device__ __forceinline__ void Fetch(const SourceEntry& source, Window window, int first,
                                               int count) {
    // A small window leaves threads for several planes at once.
    const uint32_t teams = max(kThreads / window.chunks, 1U);
    const uint32_t team = threadIdx.x / window.chunks;
    const uint32_t plane = source.channel_stride;
#pragma unroll 1
    for (uint32_t chunk = threadIdx.x % window.chunks; team < teams && chunk < window.chunks;
         chunk += kThreads) {
      const Pixel* from =
          static_cast<const Pixel*>(source.pixels) + window.left + chunk % window.across * kChunk;
      from = Step(Step(from, source.row_stride, window.top + chunk / window.across), plane,
                  first + team);
#pragma unroll 2
      for (int k = team; k < count; k += teams, from = Step(from, plane, teams)) {
        __pipeline_memcpy_async(Planes() + (k * window.chunks + chunk) * kChunk, from, 16);
      }
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
  }

  __device__ __forceinline__ void Write(const BlockWork<Real>& work, Window window, int first,
                                        int count) const {
    const Region<Real>& region = work.region;
    const uint32_t pitch = window.across * kChunk;
    const int plane = region.output_channel_stride;
    Pixel* output = static_cast<Pixel*>(region.output) +
                    region.OutputIndex(work.range.first_cell + threadIdx.x, first);
    const Pixel* corners[kPixelsEach];
#pragma unroll
    for (int n = 0; n < kPixelsEach; ++n) {
      corners[n] =
          Planes() +
          (inner_[n] ? (taps_[n].top - window.top) * pitch + taps_[n].left - window.left : 0);
    }
#pragma unroll 2
    for (int k = 0; k < count; ++k, output += plane) {
#pragma unroll
      for (int n = 0; n < kPixelsEach; ++n) {
        Real sum = 0;
#pragma unroll
        for (int i = 0; i < kTaps; ++i) {
#pragma unroll
          for (int j = 0; j < kTaps; ++j) {
            sum = fma(taps_[n].weights[i][j], static_cast<Real>(corners[n][i * pitch + j]), sum);
          }
        }
        // As a channel's rule would, adding zero takes the sign from a negative zero.
        if (inner_[n]) Store(output + n * kThreads, sum + Real{0});
        corners[n] += window.chunks * kChunk;
      }
    }
  }

  InnerTaps<Real, kFilter> taps_[kPixelsEach];
  bool inner_[kPixelsEach];
};

}  // namespace gridsnip::cuda

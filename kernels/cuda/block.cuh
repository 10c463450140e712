// What a block learns about its tile before it starts.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/cuda/launch.h"
#include "gridsnip/kernels/region.h"

namespace gridsnip::cuda {

template <typename Real>
struct BlockWork {
  // Words, as shared memory cannot hold a type with initialisers.
  alignas(Job) uint32_t job_words[sizeof(Job) / sizeof(uint32_t)];
  Region<Real> region;
  TileRange range;

  [[nodiscard]] __device__ const Job& job() const { return *reinterpret_cast<const Job*>(job_words); }
};

// `work` lies in shared memory. Every thread of the block calls this.
template <typename Real>
__device__ __forceinline__ void FindWork(const LaunchArguments& arguments, BlockWork<Real>& work) {
  static_assert(sizeof(Job) <= kThreads * sizeof(uint32_t));
  const std::byte* tables = arguments.uploaded != nullptr ? arguments.uploaded : arguments.tables;
  const Tile tile = TileAt(tables, arguments.tiles, blockIdx.x);
  if (threadIdx.x < sizeof(Job) / sizeof(uint32_t)) {
    work.job_words[threadIdx.x] = reinterpret_cast<const uint32_t*>(tables + tile.job * sizeof(Job))[threadIdx.x];
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    ResolveRegion(tables, work.job(), tile.region, work.region);
    work.range = RangeOf(work.job(), work.region.slot, tile.part);
  }
  __syncthreads();
}

// One pixel, and some of its channels: `count` of them, `step` apart.
struct Item {
  int pixel;
  int row;
  int column;
  int channel;
  int step;
  int count;
};

// Calls `visit(item)` for this thread's items of a tile whose cells are single pixels.
template <int kGroup, typename Real, typename Visit>
__device__ __forceinline__ void ForEachItem(const BlockWork<Real>& work, Visit visit) {
  const TileRange& range = work.range;
  const int lane_bits = work.job().tiling.lane_bits;
  const int lanes = 1 << lane_bits;
  const uint32_t pixels = range.end_cell - range.first_cell;
  const uint32_t width = work.region.slot.width;
  for (uint32_t index = threadIdx.x;; index += kThreads) {
    const uint32_t rest = index >> lane_bits;
    const uint32_t turn = rest / pixels;
    const int channel = range.first_channel + (turn * kGroup << lane_bits) + (index & (lanes - 1));
    if (channel >= range.end_channel) return;
    const int pixel = range.first_cell + (rest - turn * pixels);
    const int row = pixel / width;
    visit(Item{pixel, row, static_cast<int>(pixel - row * width), channel, lanes,
               min((range.end_channel - channel + lanes - 1) >> lane_bits, kGroup)});
  }
}

// Calls `visit.operator()<group>()` with the job's number of channels per item.
template <Filter kFilter, typename Visit>
__device__ __forceinline__ void VisitGroup(const Tiling& tiling, Visit visit) {
  if (tiling.group == 1) return visit.template operator()<1>();
  if (tiling.group == 3) return visit.template operator()<3>();
  visit.template operator()<WideGroup(kFilter)>();
}

}  // namespace gridsnip::cuda

// What a block learns about its tile before it starts.
#pragma once

#include <algorithm>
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

  [[nodiscard]] __device__ const Job& job() const {
    return *reinterpret_cast<const Job*>(job_words);
  }
};

// Starts to fetch a region's numbers, or the start of its grid. A warp calls this.
template <typename Real>
__device__ __forceinline__ void PrefetchRegion(const Job& job, int region) {
  constexpr uint32_t kValuesEach = 16;
  const JobSettings& settings = job.settings;
  const int64_t values = settings.kind == RegionKind::kGrid
                             ? int64_t{2} * settings.height * settings.width
                             : settings.values_per_region;
  if (job.regions == nullptr || values == 0) return;
  const Real* value = static_cast<const Real*>(job.regions) + region * values +
                      std::min<int64_t>(threadIdx.x % kWarp * kValuesEach, values - 1);
  asm volatile("prefetch.global.L1 [%0];" ::"l"(value));
}

// `work` lies in shared memory. Every thread of the block calls this.
template <typename Real>
__device__ __forceinline__ void FindWork(const LaunchArguments& arguments, BlockWork<Real>& work) {
  // Each part is a long chain of dependent steps, so each gets a warp.
  const auto resolve = [&](const std::byte* tables, const Job& job, Tile tile) {
    if (threadIdx.x == 0) ResolveMapping(tables, job, tile.region, work.region);
    if (threadIdx.x == kWarp) ResolveSource(tables, job, tile.region, work.region);
    if (threadIdx.x == 2 * kWarp) {
      ResolveOutput(tables, job, tile.region, work.region);
      work.range = RangeOf(job, work.region.slot, tile.part);
    }
  };
  if (arguments.uploaded == nullptr && arguments.tiles.offset == 0) {
    // The only job is at a known place among the constants, which are the quickest to read.
    const Job& job = *reinterpret_cast<const Job*>(arguments.tables);
    const Tile tile = TileAt(arguments.tables, {}, blockIdx.x);
    if (threadIdx.x >= 3 * kWarp) {
      PrefetchRegion<Real>(job, tile.region);
      if (threadIdx.x == 3 * kWarp) *reinterpret_cast<Job*>(work.job_words) = job;
    }
    resolve(arguments.tables, job, tile);
  } else {
    static_assert(sizeof(Job) <= kThreads * sizeof(uint32_t));
    const std::byte* tables = arguments.uploaded != nullptr ? arguments.uploaded : arguments.tables;
    const Tile tile = TileAt(tables, arguments.tiles, blockIdx.x);
    if (threadIdx.x < sizeof(Job) / sizeof(uint32_t)) {
      work.job_words[threadIdx.x] =
          reinterpret_cast<const uint32_t*>(tables + tile.job * sizeof(Job))[threadIdx.x];
    }
    __syncthreads();
    resolve(tables, work.job(), tile);
  }
  __syncthreads();
}

// Keeps the compiler from moving reads of shared memory out of a loop, into registers that it then
// has to spill.
__device__ __forceinline__ void RereadSharedMemory() { asm volatile("" ::: "memory"); }

// Channels that lie `step` apart.
struct ChannelGroup {
  int first;
  int step;
  int last;

  [[nodiscard]] __device__ __forceinline__ bool Has(int k) const {
    return k == 0 || first + k * step <= last;
  }
  // Past the end, the last channel.
  __device__ __forceinline__ int operator[](int k) const {
    return k == 0 ? first : min(first + k * step, last);
  }
};

// One pixel of a slot, and the first of the groups of channels that a thread takes there.
struct Item {
  int pixel;
  int row;
  int column;
  ChannelGroup channels;
  int group_distance;

  // False when there is none left.
  __device__ __forceinline__ bool NextGroup() {
    channels.first += group_distance;
    return channels.first <= channels.last;
  }
};

// Calls `visit(k, rule)` for each channel of a group.
template <int kGroup, typename Real, typename Visit>
__device__ __forceinline__ void ForEachRule(const Region<Real>& region, ChannelGroup channels,
                                            Visit visit) {
  if (region.channel_rules == nullptr) {
#pragma unroll
    for (int k = 0; k < kGroup; ++k) visit(k, region.PlainRule(channels[k]));
  } else {
#pragma unroll
    for (int k = 0; k < kGroup; ++k) visit(k, region.RuleOf(channels[k]));
  }
}

// One of the samples of a pixel.
struct Subsample {
  int y = 0;
  int x = 0;

  // After the last, returns false and starts again.
  template <typename Real>
  __device__ __forceinline__ bool Next(const Region<Real>& region) {
    RereadSharedMemory();
    if (++x < region.samples_x) return true;
    x = 0;
    if (++y < region.samples_y) return true;
    y = 0;
    return false;
  }
};

// Calls `visit(y, x)` for each sample of a pixel.
template <typename Real, typename Visit>
__device__ __forceinline__ void ForEachSample(const Region<Real>& region, Visit visit) {
  Subsample sample;
#pragma unroll 1
  do {
    visit(sample.y, sample.x);
  } while (sample.Next(region));
}

// Calls `visit(item)` for this thread's items of a tile whose cells are single pixels.
template <int kGroup, typename Real, typename Visit>
__device__ __forceinline__ void ForEachItem(const BlockWork<Real>& work, Visit visit) {
  const TileRange& range = work.range;
  const Tiling& tiling = work.job().tiling;
  for (uint32_t index = threadIdx.x;; index += kThreads) {
    RereadSharedMemory();
    const int lanes = 1 << tiling.lane_bits;
    const uint32_t pixels = range.end_cell - range.first_cell;
    const uint32_t team = index >> tiling.lane_bits;
    if (team >= pixels * tiling.slices) return;
    const uint32_t slice = tiling.slices == 1 ? 0 : team / pixels;
    const int channel = range.first_channel + slice * kGroup * lanes + (index & (lanes - 1));
    if (channel >= range.end_channel) return;
    const uint32_t pixel = range.first_cell + (team - slice * pixels);
    const uint32_t width = work.region.slot.width;
    visit(Item{.pixel = static_cast<int>(pixel),
               .row = static_cast<int>(pixel / width),
               .column = static_cast<int>(pixel % width),
               .channels = {channel, lanes, range.end_channel - 1},
               .group_distance = tiling.slices * kGroup * lanes});
  }
}

// Calls `visit.operator()<group>()` with the job's number of channels per item.
template <int kWide, typename Visit>
__device__ __forceinline__ void VisitGroup(const Tiling& tiling, Visit visit) {
  if (tiling.group == 1) return visit.template operator()<1>();
  if (tiling.group == 3) return visit.template operator()<3>();
  visit.template operator()<kWide>();
}

}  // namespace gridsnip::cuda

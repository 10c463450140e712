// The gradient of a source with many planes. Atomic additions set the pace there, so a block sorts
// its taps by source pixel, once for all channels, and adds to each pixel once and in order.
#pragma once

#include <cstdint>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

#include "gridsnip/kernels/cuda/block.cuh"
#include "gridsnip/kernels/cuda/gradient.cuh"
#include "gridsnip/kernels/gradient.h"

namespace gridsnip::cuda {

// Lies in shared memory. Every thread of the block calls each function.
template <Filter kFilter>
class MergedScatter {
  static constexpr int kTaps = TapCount(kFilter) * TapCount(kFilter);
  static constexpr int kSamplesEach = MergedSamples(kFilter) / kThreads;
  static constexpr int kTermsEach = kSamplesEach * kTaps;
  static constexpr int kTerms = kTermsEach * kThreads;

 public:
  __device__ __forceinline__ void Run(const BlockWork<float>& work) {
    const Region<float>& region = work.region;
    const int samples =
        (work.range.end_cell - work.range.first_cell) * region.samples_y * region.samples_x;
    for (int first = 0; first < samples; first += kSamplesEach * kThreads) {
      const int targets = ListTerms(work, first, samples);
      for (int channel = work.range.first_channel; channel < work.range.end_channel;
           channel += kMergedGroup) {
        const ChannelGroup channels = {channel, 1, work.range.end_channel - 1};
        Stage(work, channels);
        __syncthreads();
        Add(work, channels, targets);
        __syncthreads();
      }
    }
  }

 private:
  // What one pixel of the output adds to one of the source.
  struct alignas(8) Term {
    float weight;
    int pixel;
  };
  using Sort = cub::BlockRadixSort<uint32_t, kThreads, kTermsEach, Term>;
  using Scan = cub::BlockScan<int, kThreads>;

  // Takes a round of the tile's samples, and returns how many source pixels they touch.
  __device__ __forceinline__ int ListTerms(const BlockWork<float>& work, int first, int end) {
    const Region<float>& region = work.region;
    const uint32_t nowhere = static_cast<uint32_t>(region.source.height) * region.source.width;
    uint32_t targets[kTermsEach];
    Term terms[kTermsEach];
#pragma unroll
    for (int n = 0; n < kSamplesEach; ++n) {
      const int sample = first + n * kThreads + threadIdx.x;
      const int per_pixel = region.samples_y * region.samples_x;
      const int pixel = work.range.first_cell + sample / per_pixel;
      const int row = pixel / region.slot.width;
      const int column = pixel % region.slot.width;
      point::Point<float> at = {NAN, NAN};
      if (sample < end && row < region.height && column < region.width) {
        const int within = sample % per_pixel;
        at = point::Locate(region, row, column, within / region.samples_x,
                           within % region.samples_x);
      }
      const auto taps = point::TapsAt<kFilter>(region, at);
      point::ForEachTap(taps, region.source.width, 1,
                        [&](int i, int j, int64_t offset, bool inside) {
                          const int slot = n * kTaps + i * TapCount(kFilter) + j;
                          targets[slot] = inside ? offset : nowhere;
                          terms[slot] = {taps.y.weight[i] * taps.x.weight[j], sample / per_pixel};
                        });
    }
    Sort(sort_).Sort(targets, terms, 0, 32 - __clz(nowhere));
    last_targets_[threadIdx.x] = targets[kTermsEach - 1];
    __syncthreads();

    // A run of terms starts wherever the target changes. Those that go nowhere end the last run.
    const uint32_t before = threadIdx.x == 0 ? nowhere : last_targets_[threadIdx.x - 1];
    const auto starts_run = [&](int i) { return targets[i] != (i == 0 ? before : targets[i - 1]); };
    int mine = 0;
#pragma unroll
    for (int i = 0; i < kTermsEach; ++i) mine += starts_run(i) && targets[i] != nowhere;
    int run;
    int runs;
    Scan(scan_).ExclusiveSum(mine, run, runs);
#pragma unroll
    for (int i = 0; i < kTermsEach; ++i) {
      terms_[threadIdx.x * kTermsEach + i] = terms[i];
      if (!starts_run(i)) continue;
      starts_[run] = threadIdx.x * kTermsEach + i;
      targets_[run++] = targets[i];
    }
    if (threadIdx.x == kThreads - 1 && targets[kTermsEach - 1] != nowhere) starts_[runs] = kTerms;
    __syncthreads();
    return runs;
  }

  __device__ __forceinline__ void Stage(const BlockWork<float>& work, ChannelGroup channels) {
    const TileRange& range = work.range;
#pragma unroll 1
    for (int pixel = threadIdx.x; pixel < range.end_cell - range.first_cell; pixel += kThreads) {
      float incoming[kMergedGroup];
      ReadIncoming(work.region, range.first_cell + pixel, channels, incoming);
#pragma unroll
      for (int k = 0; k < kMergedGroup; k += 4) {
        incoming_[k / 4][pixel] = {incoming[k], incoming[k + 1], incoming[k + 2], incoming[k + 3]};
      }
    }
  }

  __device__ __forceinline__ void Add(const BlockWork<float>& work, ChannelGroup channels,
                                      int targets) const {
    const Region<float>& region = work.region;
    for (int run = threadIdx.x; run < targets; run += kThreads) {
      RereadSharedMemory();
      float sums[kMergedGroup] = {};
#pragma unroll 1
      for (int i = starts_[run], end = starts_[run + 1]; i < end; ++i) {
        const Term term = terms_[i];
#pragma unroll
        for (int k = 0; k < kMergedGroup; k += 4) {
          const float4 incoming = incoming_[k / 4][term.pixel];
          sums[k] = fma(term.weight, incoming.x, sums[k]);
          sums[k + 1] = fma(term.weight, incoming.y, sums[k + 1]);
          sums[k + 2] = fma(term.weight, incoming.z, sums[k + 2]);
          sums[k + 3] = fma(term.weight, incoming.w, sums[k + 3]);
        }
      }
      const Strides strides = point::GradientStrides(region);
      float* place = static_cast<float*>(work.job().gradients.sums) +
                     region.source.gradient_offset + targets_[run] * strides.pixel +
                     channels.first * strides.channel;
#pragma unroll
      for (int k = 0; k < kMergedGroup; ++k, place += strides.channel) {
        __builtin_assume(__isGlobal(place));
        if (channels.Has(k)) atomicAdd(place, sums[k]);
      }
    }
  }

  float4 incoming_[kMergedGroup / 4][MergedSamples(kFilter)];
  union {
    typename Sort::TempStorage sort_;
    Term terms_[kTerms];
  };
  typename Scan::TempStorage scan_;
  uint32_t last_targets_[kThreads];
  uint32_t targets_[kTerms + 1];
  uint16_t starts_[kTerms + 1];
};

}  // namespace gridsnip::cuda

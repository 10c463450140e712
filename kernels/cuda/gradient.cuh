// The two gradients of a tile on a GPU.
#pragma once

#include <cmath>
#include <cstdint>

#include "gridsnip/kernels/cuda/block.cuh"
#include "gridsnip/kernels/cuda/pixels.cuh"
#include "gridsnip/kernels/gradient.h"

namespace gridsnip::cuda {

// Integer sums come out the same in any order. Their unit is 2^-shift: the smallest with which no
// sum can overflow.
__device__ __forceinline__ int FixedPointShift(const GradientTargets& targets) {
  const int exponent = static_cast<int>(*targets.largest_term >> 52) - 1022;
  return min(62 - targets.term_bits - exponent, 1022);
}

// The gradient of each sample of a group of a pixel's source channels.
template <int kGroup, typename Real>
__device__ __forceinline__ void ReadIncoming(const Region<Real>& region, int pixel,
                                             ChannelGroup channels, Real (&incoming)[kGroup]) {
  int destinations[kGroup];
  ForEachRule<kGroup>(region, channels, [&](int k, const ChannelRule<Real>& rule) {
    destinations[k] = rule.destination;
    incoming[k] = rule.scale;
  });
  Pixels::Floating(region.output_type, [&]<typename Output>() {
    const auto* output = static_cast<const Output*>(region.output);
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      incoming[k] *= Load<Real>(output + region.OutputIndex(pixel, destinations[k]));
    }
  });
}

// Calls `visit(item, incoming)` for each group of channels of this thread's pixels of the crop.
template <int kGroup, typename Real, typename Visit>
__device__ __forceinline__ void ForEachIncoming(const BlockWork<Real>& work, Visit visit) {
  const Region<Real>& region = work.region;
  ForEachItem<kGroup>(work, [&](Item item) {
    if (item.row >= region.height || item.column >= region.width) return;
#pragma unroll 1
    do {
      Real incoming[kGroup];
      ReadIncoming(region, item.pixel, item.channels, incoming);
      visit(item, incoming);
    } while (item.NextGroup());
  });
}

template <int kGroup, typename Real>
__device__ __forceinline__ void FindLargestTerm(const BlockWork<Real>& work) {
  Real largest = 0;
  ForEachIncoming<kGroup>(work, [&](const Item&, const Real(&incoming)[kGroup]) {
#pragma unroll
    for (const Real value : incoming)
      largest = isfinite(value) ? fmax(largest, fabs(value)) : largest;
  });
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    largest = fmax(largest, __shfl_xor_sync(~0U, largest, distance));
  }
  if (threadIdx.x % kWarp == 0) {
    // Doubles that are not negative order as their bits do.
    atomicMax(work.job().gradients.largest_term,
              __double_as_longlong(static_cast<double>(largest) / work.region.sample_weight));
  }
}

// `add(index, term)` adds to an element of the sources' gradients.
template <Filter kFilter, int kGroup, typename Real, typename Add>
__device__ __forceinline__ void ScatterIncoming(const BlockWork<Real>& work, Add add) {
  const Region<Real>& region = work.region;
  ForEachIncoming<kGroup>(work, [&](const Item& item, const Real(&incoming)[kGroup]) {
    ForEachSample(region, [&](int y, int x) {
      const Strides strides = point::GradientStrides(region);
      const auto taps =
          point::TapsAt<kFilter>(region, point::Locate(region, item.row, item.column, y, x));
      point::ForEachTap(
          taps, strides.row, strides.pixel, [&](int i, int j, int64_t offset, bool inside) {
            if (!inside) return;
            const Real weight = taps.y.weight[i] * taps.x.weight[j];
#pragma unroll
            for (int k = 0; k < kGroup; ++k) {
              if (!item.channels.Has(k)) break;
              add(region.source.gradient_offset + offset + item.channels[k] * strides.channel,
                  weight * incoming[k]);
            }
          });
    });
  });
}

// Out of line, as it is rare and stands in many places.
__device__ __noinline__ inline void MarkNotFinite(void* gradients, ElementType type,
                                                  int64_t index) {
  Pixels::Floating(type,
                   [&]<typename Pixel>() { Store(static_cast<Pixel*>(gradients) + index, NAN); });
}

template <Filter kFilter, int kGroup, typename Real>
__device__ __forceinline__ void AddSourceGradient(const BlockWork<Real>& work,
                                                  ElementType source_type) {
  const GradientTargets& targets = work.job().gradients;
  if (targets.largest_term == nullptr) {
    Real* sums = static_cast<Real*>(targets.sums);
    __builtin_assume(__isGlobal(sums));
    ScatterIncoming<kFilter, kGroup>(
        work, [&](int64_t index, Real term) { atomicAdd(sums + index, term); });
    return;
  }
  auto* sums = static_cast<unsigned long long*>(targets.sums);
  __builtin_assume(__isGlobal(sums));
  const double units = scalbn(1.0, FixedPointShift(targets));
  ScatterIncoming<kFilter, kGroup>(work, [&](int64_t index, Real term) {
    if (isfinite(term)) {
      atomicAdd(sums + index, __double2ll_rn(term * units));
    } else {
      MarkNotFinite(targets.sources, source_type, index);
    }
  });
}

// The threads that share a pixel sum over all its channels, in an order that only the job decides.
template <Filter kFilter, typename Pixel, typename Real>
__device__ __forceinline__ void WriteRegionGradient(const BlockWork<Real>& work) {
  constexpr int kGroup = kFilter == Filter::kBilinear ? kWideGroup : 1;
  const Region<Real>& region = work.region;
  const int lanes = 1 << work.job().tiling.lane_bits;
  const int lane = threadIdx.x % lanes;
  const uint32_t team = ~0U >> (kWarp - lanes) << (threadIdx.x % kWarp - lane);
  for (int pixel = work.range.first_cell + threadIdx.x / lanes; pixel < work.range.end_cell;
       pixel += kThreads / lanes) {
    const Real* pair = region.coordinates + int64_t{2} * pixel;
    point::CoordinateGradient<Real, kFilter> gradient;
    gradient.Start(region, {pair[0], pair[1]});
#pragma unroll 1
    for (int first = lane; first < region.channels; first += kGroup * lanes) {
      // No branch stands between a group's loads. Past the last channel, that one adds nothing.
      const ChannelGroup channels = {first, lanes, region.channels - 1};
      Real incoming[kGroup];
      ReadIncoming(region, pixel, channels, incoming);
#pragma unroll
      for (int k = 0; k < kGroup; ++k) {
        const Pixel* plane =
            static_cast<const Pixel*>(region.source.pixels) +
            uint64_t{region.source.channel_stride} * static_cast<uint32_t>(channels[k]);
        gradient.AddChannel(channels.Has(k) ? incoming[k] : 0, region.fill,
                            [&](int64_t offset) { return Load<Real>(plane + offset); });
      }
    }
    Real sums[2];
    gradient.Write(sums);
    for (int axis = 0; axis < 2; ++axis) {
      for (int distance = lanes / 2; distance > 0; distance /= 2) {
        sums[axis] += __shfl_xor_sync(team, sums[axis], distance);
      }
      if (lane == 0)
        point::CoordinateGradients(work.job(), region)[int64_t{2} * pixel + axis] = sums[axis];
    }
  }
}

}  // namespace gridsnip::cuda

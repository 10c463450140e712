// Sampling for any type, filter and strides: a thread finds a pixel's taps and applies them to a
// group of channels.
#pragma once

#include "gridsnip/kernels/cuda/block.cuh"
#include "gridsnip/kernels/cuda/pixels.cuh"
#include "gridsnip/kernels/taps.h"

namespace gridsnip::cuda {

// Adds one sample, times `factor`, of `count` channels that lie `stride` apart. The slots past
// `count` repeat the last channel, so that no branch stands between the loads.
template <Filter kFilter, int kGroup, typename Pixel, typename Real>
__device__ __forceinline__ void AddSample(const Region<Real>& region, point::Point<Real> at,
                                          const Pixel* first, int64_t stride, int count, Real factor,
                                          Real (&sums)[kGroup]) {
  const auto taps = point::TapsAt<kFilter>(region, at);
  const Real fill = region.fill;
  point::ForEachTap(taps, region.source.row_stride, region.source.pixel_stride,
                    [&](int i, int j, int64_t offset, bool inside) {
                      const Real weight = taps.y.weight[i] * factor * taps.x.weight[j];
#pragma unroll
                      for (int k = 0; k < kGroup; ++k) {
                        const Real value = Load<Real>(first + min(k, count - 1) * stride + offset);
                        sums[k] = fma(weight, inside ? value : fill, sums[k]);
                      }
                    });
}

template <typename Pixel, Filter kFilter, int kGroup, typename Real>
__device__ __forceinline__ void SampleAny(const BlockWork<Real>& work) {
  const Region<Real>& region = work.region;
  ForEachItem<kGroup>(work, [&](const Item& item) {
    Real sums[kGroup] = {};
    const bool in_crop = item.row < region.height && item.column < region.width;
    if (in_crop) {
      const int64_t stride = region.source.channel_stride;
      const Pixel* first = static_cast<const Pixel*>(region.source.pixels) + item.channel * stride;
#pragma unroll 1
      for (int y = 0; y < region.samples_y; ++y) {
#pragma unroll 1
        for (int x = 0; x < region.samples_x; ++x) {
          AddSample<kFilter>(region, point::Locate(region, item.row, item.column, y, x), first,
                             stride * item.step, item.count, Real{1}, sums);
        }
      }
    }
    Pixels::Any(region.output_type, [&]<typename Output>() {
      Output* output = static_cast<Output*>(region.output) + region.OutputIndex(item.pixel, 0);
      const int stride = region.output_channel_stride;
      if (region.channel_rules == nullptr && item.count == kGroup && in_crop) {
        const Real weight = region.sample_weight;
#pragma unroll
        for (int k = 0; k < kGroup; ++k) {
          Store(output + int64_t{item.channel + k * item.step} * stride, sums[k] * weight);
        }
        return;
      }
#pragma unroll
      for (int k = 0; k < kGroup; ++k) {
        if (k >= item.count) break;
        const ChannelRule<Real> rule = region.RuleOf(item.channel + k * item.step);
        Store(output + int64_t{rule.destination} * stride, in_crop ? fma(sums[k], rule.scale, rule.bias) : region.pad);
      }
    });
  });
}

}  // namespace gridsnip::cuda

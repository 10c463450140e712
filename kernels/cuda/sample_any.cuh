// Sampling for any type, filter and strides: a thread finds a pixel's taps and applies them to a
// group of channels.
#pragma once

#include "gridsnip/kernels/cuda/block.cuh"
#include "gridsnip/kernels/cuda/pixels.cuh"
#include "gridsnip/kernels/taps.h"

namespace gridsnip::cuda {

// The taps of one sample, ready for any channel.
template <typename Pixel, Filter kFilter>
class Sampler {
  using Real = RealFor<Pixel>;
  static constexpr int kTaps = TapCount(kFilter);

 public:
  __device__ __forceinline__ void Aim(const Region<Real>& region, point::Point<Real> at) {
    const auto taps = point::TapsAt<kFilter>(region, at);
    point::ForEachTap(taps, region.source.row_stride, region.source.pixel_stride,
                      [&](int i, int j, int64_t offset, bool inside) {
                        pixels_[i * kTaps + j] =
                            static_cast<const Pixel*>(region.source.pixels) + offset;
                        weights_[i * kTaps + j] = taps.y.weight[i] * taps.x.weight[j];
                        inside_[i * kTaps + j] = inside;
                      });
  }

  // The slots past the last channel repeat that one, so that no branch stands between the loads.
  template <int kGroup>
  __device__ __forceinline__ void Add(const Region<Real>& region, ChannelGroup channels,
                                      Real (&sums)[kGroup]) const {
    const Real fill = region.fill;
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      const uint64_t plane =
          uint64_t{region.source.channel_stride} * static_cast<uint32_t>(channels[k]);
#pragma unroll
      for (int tap = 0; tap < kTaps * kTaps; ++tap) {
        const Real value = Load<Real>(pixels_[tap] + plane);
        sums[k] = fma(weights_[tap], inside_[tap] ? value : fill, sums[k]);
      }
    }
  }

 private:
  const Pixel* pixels_[kTaps * kTaps];
  Real weights_[kTaps * kTaps];
  bool inside_[kTaps * kTaps];
};

template <int kGroup, typename Real>
__device__ __forceinline__ void WriteGroup(const Region<Real>& region, const Item& item,
                                           bool in_crop, Real (&sums)[kGroup]) {
  uint32_t destinations[kGroup];
#pragma unroll
  for (int k = 0; k < kGroup; ++k) {
    const ChannelRule<Real> rule = region.RuleOf(item.channels[k]);
    sums[k] = in_crop ? fma(sums[k], rule.scale, rule.bias) : region.pad;
    destinations[k] = rule.destination;
  }
  Pixels::Any(region.output_type, [&]<typename Output>() {
    Output* pixel = static_cast<Output*>(region.output) + region.OutputIndex(item.pixel, 0);
    const uint64_t stride = static_cast<uint32_t>(region.output_channel_stride);
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      if (item.channels.Has(k)) Store(pixel + destinations[k] * stride, sums[k]);
    }
  });
}

template <typename Pixel, Filter kFilter, int kGroup, typename Real>
__device__ __forceinline__ void SampleItem(const Region<Real>& region, Item item) {
  const bool in_crop = item.row < region.height && item.column < region.width;
  Sampler<Pixel, kFilter> sampler;
  bool aimed = false;
#pragma unroll 1
  do {
    Real sums[kGroup] = {};
    if (in_crop) {
      ForEachSample(region, [&](int y, int x) {
        if (!aimed) sampler.Aim(region, point::Locate(region, item.row, item.column, y, x));
        sampler.Add(region, item.channels, sums);
      });
      aimed = region.sample_weight == 1;
    }
    WriteGroup(region, item, in_crop, sums);
  } while (kGroup > 3 && item.NextGroup());
}

}  // namespace gridsnip::cuda

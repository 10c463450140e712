// Sampling for any type, filter and strides: a thread finds a pixel's taps and applies them to a
// group of channels.
#pragma once

#include "gridsnip/kernels/cuda/block.cuh"
#include "gridsnip/kernels/cuda/inner_taps.cuh"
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

// The same for a sample whose taps are a square within the source.
template <typename Pixel, Filter kFilter>
class InnerSampler {
  using Real = RealFor<Pixel>;

 public:
  __device__ __forceinline__ InnerSampler(const SourceEntry& source, point::Point<Real> index)
      : taps_(index),
        first_(static_cast<const Pixel*>(source.pixels) + int64_t{taps_.top} * source.row_stride +
               int64_t{taps_.left} * source.pixel_stride) {}

  template <int kGroup>
  __device__ __forceinline__ void Add(const SourceEntry& source, int pixel_stride,
                                      ChannelGroup channels, Real (&sums)[kGroup]) const {
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      const Pixel* row =
          first_ + uint64_t{source.channel_stride} * static_cast<uint32_t>(channels[k]);
#pragma unroll
      for (int i = 0; i < kSide; ++i, row += source.row_stride) {
#pragma unroll
        for (int j = 0; j < kSide; ++j) {
          sums[k] = fma(taps_.weights[i][j], Load<Real>(row + int64_t{j} * pixel_stride), sums[k]);
        }
      }
    }
  }

 private:
  static constexpr int kSide = TapCount(kFilter);
  InnerTaps<Real, kFilter> taps_;
  const Pixel* first_;
};

template <int kGroup, typename Real>
__device__ __forceinline__ void WriteGroup(const Region<Real>& region, const Item& item,
                                           bool in_crop, Real (&sums)[kGroup]) {
  uint32_t destinations[kGroup];
  ForEachRule<kGroup>(region, item.channels, [&](int k, const ChannelRule<Real>& rule) {
    sums[k] = in_crop ? fma(sums[k], rule.scale, rule.bias) : region.pad;
    destinations[k] = rule.destination;
  });
  Pixels::Any(region.output_type, [&]<typename Output>() {
    Output* pixel = static_cast<Output*>(region.output) + region.OutputIndex(item.pixel, 0);
    const uint64_t stride = static_cast<uint32_t>(region.output_channel_stride);
    // The slots past the last channel write that one again.
#pragma unroll
    for (int k = 0; k < kGroup; ++k) Store(pixel + destinations[k] * stride, sums[k]);
  });
}

// Serves any item. Out of line, so that it costs the common case no registers.
template <typename Pixel, Filter kFilter, int kGroup, typename Real>
__device__ __noinline__ void SampleEdgeItem(const Region<Real>& region, Item item) {
  __builtin_assume(__isShared(&region));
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

// Writes nothing and returns false unless every sample of the item is an inner one. `kPlain`
// promises one sample per pixel and neighbouring pixels side by side, which saves registers.
template <bool kPlain, typename Pixel, Filter kFilter, int kGroup, typename Real>
__device__ __forceinline__ bool SampleInnerItem(const Region<Real>& region, Item item) {
  if (item.row >= region.height || item.column >= region.width) return false;
  const auto index_of = [&](int y, int x) {
    return IndexOf(region, point::Locate(region, item.row, item.column, y, x));
  };
  point::Point<Real> index = index_of(0, 0);
  if (!IsInner<kFilter>(region, index)) return false;
  InnerSampler<Pixel, kFilter> sampler(region.source, index);
#pragma unroll 1
  do {
    Real sums[kGroup] = {};
    Subsample sample;
#pragma unroll 1
    while (true) {
      sampler.Add(region.source, kPlain ? 1 : region.source.pixel_stride, item.channels, sums);
      if (kPlain || region.sample_weight == 1) break;
      // After the last sample comes the first, for the next group.
      const bool more = sample.Next(region);
      index = index_of(sample.y, sample.x);
      if (!IsInner<kFilter>(region, index)) return false;
      sampler = {region.source, index};
      if (!more) break;
    }
    RereadSharedMemory();
    WriteGroup(region, item, true, sums);
    RereadSharedMemory();
  } while (kGroup > 3 && item.NextGroup());
  return true;
}

template <typename Pixel, Filter kFilter, int kGroup, typename Real>
__device__ __forceinline__ void SampleItems(const BlockWork<Real>& work) {
  const Region<Real>& region = work.region;
  const auto run = [&]<bool kPlain>() {
    ForEachItem<kGroup>(work, [&](const Item& item) {
      if (!SampleInnerItem<kPlain, Pixel, kFilter, kGroup>(region, item)) {
        SampleEdgeItem<Pixel, kFilter, kGroup>(region, item);
      }
    });
  };
  if constexpr (kGroup > 3) {
    if (region.sample_weight == 1 && region.source.pixel_stride == 1)
      return run.template operator()<true>();
  }
  run.template operator()<false>();
}

}  // namespace gridsnip::cuda

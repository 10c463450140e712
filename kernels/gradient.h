// The derivatives of the sampling rules, for the backward kernels of both devices.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/host_device.h"
#include "gridsnip/kernels/region.h"
#include "gridsnip/kernels/taps.h"

namespace gridsnip::point {

// Of `TapWeight`, by `fraction`.
template <Filter kFilter, typename Real>
GRIDSNIP_SHARED Real TapSlope(Real fraction, int tap) {
  if constexpr (kFilter == Filter::kNearest) return 0;
  if constexpr (kFilter == Filter::kBilinear) return tap == 0 ? -1 : 1;
  const Real near = tap < 2 ? fraction : 1 - fraction;
  const Real slope = tap == 0 || tap == 3 ? kCubicA * (1 - near) * (1 - 3 * near)
                                          : (3 * (kCubicA + 2) * near - 2 * (kCubicA + 3)) * near;
  return tap < 2 ? slope : -slope;
}

// Of `FilterCentre`, by `coordinate`. As in PyTorch, a centre on the first or the last pixel counts
// as clamped.
template <Filter kFilter, typename Real>
GRIDSNIP_SHARED Real CentreSlope(const Axis<Real>& axis, Padding padding, Real coordinate) {
  if (kFilter == Filter::kBicubic || padding == Padding::kZeros) return axis.scale;
  const Lane<Real> d;
  const Real centre = FilterCentre<kFilter>(d, axis, padding, coordinate, true);
  if (centre <= 0 || centre >= axis.last) return 0;
  if (padding != Padding::kReflection) return axis.scale;
  const Real index = ToIndex(d, axis, coordinate);
  const bool mirrored = 2 * MirrorPhase(d, axis, index) >= MirrorPeriod(axis);
  return mirrored == (index + axis.mirror_margin < 0) ? axis.scale : -axis.scale;
}

// Sums the gradient of one output pixel's coordinates over the channels.
template <typename Real, Filter kFilter>
class CoordinateGradient {
  static constexpr int kTaps = TapCount(kFilter);

 public:
  GRIDSNIP_SHARED void Start(const Region<Real>& region, Point<Real> at) {
    const Taps<Real, kFilter> taps = TapsAt<kFilter>(region, at);
    ForEachTap(taps, region.source.row_stride, region.source.pixel_stride,
               [&](int i, int j, int64_t offset, bool inside) {
                 offsets_[i * kTaps + j] = offset;
                 inside_[i * kTaps + j] = inside;
                 slopes_[i * kTaps + j] = {
                     taps.y.weight[i] * TapSlope<kFilter>(taps.x.fraction, j),
                     taps.x.weight[j] * TapSlope<kFilter>(taps.y.fraction, i)};
               });
    sum_ = scale_ = {0, 0};
    if (kFilter != Filter::kNearest && taps.kept) {
      scale_ = {CentreSlope<kFilter>(region.x, region.padding, at.x),
                CentreSlope<kFilter>(region.y, region.padding, at.y)};
    }
  }

  // `read(offset)` gives an element of the channel's plane.
  template <typename Read>
  GRIDSNIP_SHARED void AddChannel(Real incoming, Real fill, Read read) {
    Point<Real> slope = {0, 0};
    GRIDSNIP_UNROLL
    for (int tap = 0; tap < kTaps * kTaps; ++tap) {
      const Real stored = read(offsets_[tap]);
      const Real value = inside_[tap] ? stored : fill;
      slope = {MulAdd(value, slopes_[tap].x, slope.x), MulAdd(value, slopes_[tap].y, slope.y)};
    }
    sum_ = {MulAdd(incoming, slope.x, sum_.x), MulAdd(incoming, slope.y, sum_.y)};
  }

  GRIDSNIP_SHARED void Write(Real* pair) const {
    pair[0] = scale_.x == 0 ? 0 : sum_.x * scale_.x;
    pair[1] = scale_.y == 0 ? 0 : sum_.y * scale_.y;
  }

 private:
  int64_t offsets_[kTaps * kTaps];
  Point<Real> slopes_[kTaps * kTaps];
  bool inside_[kTaps * kTaps];
  Point<Real> scale_;
  Point<Real> sum_;
};

// Where the gradient of a region's coordinates goes.
template <typename Real>
GRIDSNIP_SHARED Real* CoordinateGradients(const Job& job, const Region<Real>& region) {
  return static_cast<Real*>(job.gradients.regions) +
         (region.coordinates - static_cast<const Real*>(job.regions));
}

template <typename Real>
GRIDSNIP_SHARED Strides GradientStrides(const Region<Real>& region) {
  return DenseStrides(region.source.height, region.source.width, region.channels,
                      region.source.layout);
}

}  // namespace gridsnip::point

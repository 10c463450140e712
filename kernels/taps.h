// The sampling rules for one point at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "gridsnip/kernels/host_device.h"
#include "gridsnip/kernels/region.h"

namespace gridsnip {

inline constexpr float kCubicA = -0.75F;

// Along one side.
constexpr int TapCount(Filter filter) {
  return filter == Filter::kNearest ? 1 : filter == Filter::kBilinear ? 2 : 4;
}

// Calls `visit.operator()<filter>()`.
template <typename Visit>
auto VisitFilter(Filter filter, Visit visit) {
  switch (filter) {
    case Filter::kNearest:
      return visit.template operator()<Filter::kNearest>();
    case Filter::kBicubic:
      return visit.template operator()<Filter::kBicubic>();
    default:
      return visit.template operator()<Filter::kBilinear>();
  }
}

namespace point {

template <typename Real>
struct Lane {};

// clang-format off
template <typename T> GRIDSNIP_SHARED T Set(Lane<T>, std::type_identity_t<T> value) { return value; }
template <typename T> GRIDSNIP_SHARED T Add(T a, T b) { return a + b; }
template <typename T> GRIDSNIP_SHARED T Sub(T a, T b) { return a - b; }
template <typename T> GRIDSNIP_SHARED T Mul(T a, T b) { return a * b; }
template <typename T> GRIDSNIP_SHARED T Div(T a, T b) { return a / b; }
template <typename T> GRIDSNIP_SHARED T Abs(T a) { return std::fabs(a); }
template <typename T> GRIDSNIP_SHARED T Floor(T a) { return std::floor(a); }
template <typename T> GRIDSNIP_SHARED T Round(T a) { return std::rint(a); }
template <typename T> GRIDSNIP_SHARED bool Ge(T a, T b) { return a >= b; }
template <typename T> GRIDSNIP_SHARED bool Lt(T a, T b) { return a < b; }
template <typename T> GRIDSNIP_SHARED bool Le(T a, T b) { return a <= b; }
template <typename T> GRIDSNIP_SHARED T IfThenElseZero(bool mask, T a) { return mask ? a : 0; }
GRIDSNIP_SHARED bool And(bool a, bool b) { return a && b; }
#ifdef __CUDA_ARCH__
template <typename T> GRIDSNIP_SHARED T Min(T a, T b) { return std::fmin(a, b); }
template <typename T> GRIDSNIP_SHARED T Max(T a, T b) { return std::fmax(a, b); }
template <typename T> GRIDSNIP_SHARED T MulAdd(T a, T b, T c) { return std::fma(a, b, c); }
#else
template <typename T> GRIDSNIP_SHARED T Min(T a, T b) { return a < b ? a : b; }
template <typename T> GRIDSNIP_SHARED T Max(T a, T b) { return a > b ? a : b; }
template <typename T> GRIDSNIP_SHARED T MulAdd(T a, T b, T c) { return a * b + c; }
#endif
// clang-format on

template <typename T>
GRIDSNIP_SHARED T Reciprocal(Lane<T>, T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) {
    // One instruction, within an ulp, and exact for the 1 of an affine mapping.
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
    return inverse;
  }
#endif
  return 1 / value;
}

#include "gridsnip/kernels/rules-inl.h"

template <typename Real>
struct Point {
  Real x;
  Real y;
};

// The source coordinates of one sample of an output pixel.
template <typename Real>
GRIDSNIP_SHARED Point<Real> Locate(const Region<Real>& region, int row, int column, int sample_y,
                                   int sample_x) {
  if (region.coordinates != nullptr) {
    const Real* pair = region.coordinates + int64_t{2} * (row * region.width + column);
    return {pair[0], pair[1]};
  }
  Point<Real> point;
  MapPoint(Lane<Real>(), region.mapping, column + SampleOffset(sample_x, region.sample_step_x),
           row + SampleOffset(sample_y, region.sample_step_y), point.x, point.y);
  return point;
}

template <typename Real, Filter kFilter>
struct AxisTaps {
  // Always within the source, so that a tap can be read before `inside` is looked at.
  int index[TapCount(kFilter)];
  Real weight[TapCount(kFilter)];
  // A tap that is outside along either side has the fill value.
  bool inside[TapCount(kFilter)];
  Real fraction;
};

template <Filter kFilter, typename Real>
GRIDSNIP_SHARED AxisTaps<Real, kFilter> TapsAlong(const Axis<Real>& axis, Padding padding,
                                                  Real coordinate, bool kept) {
  const Lane<Real> d;
  const Real centre = FilterCentre<kFilter>(d, axis, padding, coordinate, kept);
  AxisTaps<Real, kFilter> taps;
  taps.fraction = centre - Floor(centre);
  GRIDSNIP_UNROLL
  for (int i = 0; i < TapCount(kFilter); ++i) {
    const Real index = TapIndex<kFilter>(d, axis, padding, centre, i);
    const Real limited = Limit(d, index, Real{0}, axis.last);
    taps.index[i] = static_cast<int>(limited);
    taps.weight[i] = TapWeight<kFilter>(d, taps.fraction, i);
    taps.inside[i] = kept && limited == index;
  }
  return taps;
}

// Of an upright region: those of one sample of a column of the crop, or of a row.
template <Filter kFilter, typename Real>
GRIDSNIP_SHARED AxisTaps<Real, kFilter> UprightTaps(const Region<Real>& region, bool across,
                                                    int pixel, int sample) {
  const Axis<Real>& axis = across ? region.x : region.y;
  const Real at =
      across ? Locate(region, 0, pixel, 0, sample).x : Locate(region, pixel, 0, sample, 0).y;
  return TapsAlong<kFilter>(axis, region.padding, at,
                            IsWithin(Lane<Real>(), at, axis.keep_low, axis.keep_high));
}

template <typename Real, Filter kFilter>
struct Taps {
  AxisTaps<Real, kFilter> x;
  AxisTaps<Real, kFilter> y;
  bool kept;
};

template <Filter kFilter, typename Real>
GRIDSNIP_SHARED Taps<Real, kFilter> TapsAt(const Region<Real>& region, Point<Real> point) {
  const bool kept = IsKept(Lane<Real>(), region.x, region.y, point.x, point.y);
  return {TapsAlong<kFilter>(region.x, region.padding, point.x, kept),
          TapsAlong<kFilter>(region.y, region.padding, point.y, kept), kept};
}

// Calls `visit(tap_y, tap_x, offset, inside)` for each tap, with its offset in elements.
template <typename Real, Filter kFilter, typename Stride, typename Visit>
GRIDSNIP_SHARED void ForEachTap(const Taps<Real, kFilter>& taps, Stride row_stride,
                                Stride pixel_stride, Visit visit) {
  GRIDSNIP_UNROLL
  for (int i = 0; i < TapCount(kFilter); ++i) {
    GRIDSNIP_UNROLL
    for (int j = 0; j < TapCount(kFilter); ++j) {
      visit(i, j, int64_t{taps.y.index[i]} * row_stride + int64_t{taps.x.index[j]} * pixel_stride,
            taps.y.inside[i] && taps.x.inside[j]);
    }
  }
}

}  // namespace point
}  // namespace gridsnip

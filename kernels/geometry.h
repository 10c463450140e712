// From a parametric region's numbers to the mapping that the kernels evaluate. The planner and both
// kernels run this same code, in float64, and so agree on what is degenerate or out of bounds.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "gridsnip/kernels/host_device.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

inline constexpr int kMaxRegionValues = 9;

// constant + per_s * s + per_t * t + per_st * s * t, where s and t run across and down the crop in
// output pixels.
template <typename Real>
struct Polynomial {
  Real constant;
  Real per_s;
  Real per_t;
  Real per_st;
};

// The source position is origin + (x, y) / w, in continuous pixel coordinates.
template <typename Real>
struct Mapping {
  Real origin_x;
  Real origin_y;
  Polynomial<Real> x;
  Polynomial<Real> y;
  Polynomial<Real> w;  // has no term in s * t
};

struct Vector2 {
  double x;
  double y;
};

GRIDSNIP_SHARED Vector2 operator+(Vector2 a, Vector2 b) { return {a.x + b.x, a.y + b.y}; }
GRIDSNIP_SHARED Vector2 operator-(Vector2 a, Vector2 b) { return {a.x - b.x, a.y - b.y}; }
GRIDSNIP_SHARED Vector2 operator*(Vector2 a, double factor) { return {a.x * factor, a.y * factor}; }
GRIDSNIP_SHARED double Cross(Vector2 a, Vector2 b) { return a.x * b.y - a.y * b.x; }

GRIDSNIP_SHARED double Longer(Vector2 a, Vector2 b) {
  return sqrt(std::max(a.x * a.x + a.y * a.y, b.x * b.x + b.y * b.y));
}

// A box, rotated box or quad: the crop's top-left corner, and its edges pointing right and down.
struct Outline {
  Vector2 origin;
  Vector2 top;
  Vector2 bottom;
  Vector2 left;
  Vector2 right;
  double width;
  double height;
};

// A side as the sizing rules count it.
GRIDSNIP_SHARED double WholePixels(double side) { return std::max(floor(side), 1.0); }

GRIDSNIP_SHARED Outline BoxOutline(const double* box, double scale, BoxRule rule) {
  Vector2 origin = Vector2{box[0], box[1]} * scale;
  Vector2 extent = Vector2{box[2], box[3]} * scale - origin;
  if (rule == BoxRule::kRoiUnaligned) {
    extent = {std::max(extent.x, 1.0), std::max(extent.y, 1.0)};
    origin = origin + Vector2{0.5, 0.5};
  }
  const Vector2 across = {extent.x, 0};
  const Vector2 down = {0, extent.y};
  return {origin, across, across, down, down, fabs(extent.x), fabs(extent.y)};
}

GRIDSNIP_SHARED Outline RotatedBoxOutline(const double* box, double scale) {
  const double half_turns = box[4] / 180;
#ifdef __CUDA_ARCH__
  // Unlike `sin`, these need no stack for huge angles.
  const Vector2 heading = {cospi(half_turns), sinpi(half_turns)};
#else
  const double radians = fmod(half_turns, 2) * std::numbers::pi;
  const Vector2 heading = {cos(radians), sin(radians)};
#endif
  const double width = box[2] * scale;
  const double height = box[3] * scale;
  const Vector2 across = heading * width;
  const Vector2 down = Vector2{-heading.y, heading.x} * height;
  const Vector2 origin = Vector2{box[0], box[1]} * scale - (across + down) * 0.5;
  return {origin, across, across, down, down, fabs(width), fabs(height)};
}

GRIDSNIP_SHARED Outline QuadOutline(const double* quad, double scale) {
  const auto corner = [&](int i) { return Vector2{quad[2 * i], quad[2 * i + 1]}; };
  const Vector2 top = (corner(1) - corner(0)) * scale;
  const Vector2 bottom = (corner(2) - corner(3)) * scale;
  const Vector2 left = (corner(3) - corner(0)) * scale;
  const Vector2 right = (corner(2) - corner(1)) * scale;
  return {corner(0) * scale, top, bottom, left, right, Longer(top, bottom), Longer(left, right)};
}

// Not for matrices. A tall region comes back turned.
GRIDSNIP_SHARED Outline OutlineOf(const JobSettings& job, const double* values, double scale) {
  const Outline upright = job.kind == RegionKind::kQuads   ? QuadOutline(values, scale)
                          : job.kind == RegionKind::kBoxes ? BoxOutline(values, scale, job.box_rule)
                                                           : RotatedBoxOutline(values, scale);
  if (job.turn_ratio == 0 ||
      WholePixels(upright.height) / WholePixels(upright.width) < job.turn_ratio) {
    return upright;
  }
  return {.origin = upright.origin + upright.top,
          .top = upright.right,
          .bottom = upright.left,
          .left = upright.top * -1,
          .right = upright.bottom * -1,
          .width = upright.height,
          .height = upright.width};
}

struct Geometry {
  Mapping<double> mapping = {};
  // Of the region, in source pixels. A matrix has one only under automatic sampling.
  Vector2 extent = {};
  int samples_x = 1;
  int samples_y = 1;
  // Has no mapping, and gives the fill value.
  bool degenerate = false;
  Problem problem = Problem::kNone;
};

GRIDSNIP_SHARED void MapOutline(const Outline& outline, bool perspective, int height, int width,
                                Geometry& geometry) {
  Vector2 across = outline.top;
  Vector2 down = outline.left;
  Vector2 twist = outline.bottom - outline.top;
  Vector2 depth = {0, 0};
  if (perspective) {
    // The turn at each corner. In a strictly convex quad all four have one sign.
    const double top_left = Cross(outline.top, outline.left);
    const double top_right = Cross(outline.top, outline.right);
    const double bottom_left = Cross(outline.bottom, outline.left);
    const double bottom_right = Cross(outline.bottom, outline.right);
    geometry.degenerate = !(top_left * bottom_right > 0 && top_right * bottom_right > 0 &&
                            bottom_left * bottom_right > 0);
    const Vector2 far = {bottom_left / bottom_right, top_right / bottom_right};
    across = across * far.x;
    down = down * far.y;
    twist = {0, 0};
    depth = far - Vector2{1, 1};
  }
  // A box's own steps are true quotients, so that a box of the crop's size has steps of exactly 1.
  const double per_pixel = 1 / (static_cast<double>(width) * height);
  const double per_s = per_pixel * height;
  const double per_t = per_pixel * width;
  geometry.mapping = {outline.origin.x,
                      outline.origin.y,
                      {0, across.x / width, down.x * per_t, twist.x * per_pixel},
                      {0, across.y * per_s, down.y / height, twist.y * per_pixel},
                      {1, depth.x * per_s, depth.y * per_t, 0}};
  geometry.extent = {outline.width, outline.height};
}

// `m` is 3 by 3, from source to output with pixel centres on integers.
GRIDSNIP_SHARED void MapMatrix(const double* m, Geometry& geometry) {
  // A row of the adjugate, shifted so that it takes continuous output coordinates.
  const auto row = [&](int a, int b) {
    const double per_s = m[3 + a] * m[6 + b] - m[3 + b] * m[6 + a];
    const double per_t = m[6 + a] * m[b] - m[6 + b] * m[a];
    const double constant = m[a] * m[3 + b] - m[b] * m[3 + a];
    return Polynomial<double>{constant - 0.5 * (per_s + per_t), per_s, per_t, 0};
  };
  const Mapping<double> map = {0, 0, row(1, 2), row(2, 0), row(0, 1)};

  // A determinant that is only the rounding error of its terms counts as zero.
  const auto magnitude = [&](int i, int a, int b) {
    return fabs(m[i]) * (fabs(m[3 + a] * m[6 + b]) + fabs(m[3 + b] * m[6 + a]));
  };
  const double determinant = m[0] * map.x.per_s + m[1] * map.y.per_s + m[2] * map.w.per_s;
  const double terms = magnitude(0, 1, 2) + magnitude(1, 2, 0) + magnitude(2, 0, 1);
  geometry.degenerate = !(fabs(determinant) > 8 * DBL_EPSILON * terms);

  // Brought into float32's range, with w = 1 for an affine matrix.
  const double factor = 1 / std::max(fabs(map.w.constant), fabs(map.w.per_s) + fabs(map.w.per_t));
  const auto scaled = [&](const Polynomial<double>& p) {
    return Polynomial<double>{p.constant * factor, p.per_s * factor, p.per_t * factor, 0};
  };
  geometry.mapping = {0.5, 0.5, scaled(map.x), scaled(map.y), scaled(map.w)};
}

// The lengths in the source that a crop's width and height span.
GRIDSNIP_SHARED Vector2 ExtentOf(const Mapping<double>& map, int height, int width) {
  const auto at = [&](double s, double t) {
    const auto value = [&](const Polynomial<double>& p) {
      return p.constant + p.per_s * s + p.per_t * t;
    };
    return Vector2{value(map.x), value(map.y)} * (1 / value(map.w));
  };
  return {Longer(at(width, 0) - at(0, 0), at(width, height) - at(0, height)),
          Longer(at(0, height) - at(0, 0), at(width, height) - at(width, 0))};
}

GRIDSNIP_SHARED bool FitsFloat(const Mapping<double>& map) {
  const auto size = [](const Polynomial<double>& p) {
    return fabs(p.constant) + fabs(p.per_s) + fabs(p.per_t) + fabs(p.per_st);
  };
  return fabs(map.origin_x) + fabs(map.origin_y) + size(map.x) + size(map.y) + size(map.w) <=
         FLT_MAX;
}

// The samples that `auto` takes along one side, before any limit.
GRIDSNIP_SHARED double AutoSamples(RegionKind kind, double extent, int size) {
  // Rounding in a rotated side's length must not add a sample; boxes follow RoIAlign exactly.
  return std::max(ceil(extent / size - (kind == RegionKind::kBoxes ? 0 : 1e-4)), 1.0);
}

// Reads one region's numbers, completing an affine matrix and skipping the index of an RoI.
template <typename T>
GRIDSNIP_SHARED void ReadRegion(const JobSettings& job, const T* regions, int64_t region,
                                double (&values)[kMaxRegionValues]) {
  const int skipped = job.box_rule == BoxRule::kPlain ? 0 : 1;
  const T* first = regions + region * job.values_per_region + skipped;
  GRIDSNIP_UNROLL
  for (int i = 0; i < kMaxRegionValues; ++i) {
    values[i] = i < job.values_per_region - skipped ? first[i] : i == kMaxRegionValues - 1;
  }
}

GRIDSNIP_SHARED bool AllFinite(const double (&values)[kMaxRegionValues]) {
  bool finite = true;
  GRIDSNIP_UNROLL
  for (const double value : values) finite &= fabs(value) <= DBL_MAX;
  return finite;
}

GRIDSNIP_SHARED Geometry GeometryOf(const JobSettings& job,
                                    const double (&values)[kMaxRegionValues], double scale,
                                    int height, int width) {
  Geometry geometry;
  if (!AllFinite(values)) return {.problem = Problem::kNotFinite};
  if (job.kind == RegionKind::kMatrices) {
    MapMatrix(values, geometry);
    if (job.samples == kAutoSamples) geometry.extent = ExtentOf(geometry.mapping, height, width);
    geometry.degenerate |= !FitsFloat(geometry.mapping);
  } else {
    const Outline outline = OutlineOf(job, values, scale);
    if (!(outline.width <= FLT_MAX && outline.height <= FLT_MAX))
      return {.problem = Problem::kTooLarge};
    MapOutline(outline,
               job.kind == RegionKind::kQuads && job.quad_mapping == QuadMapping::kPerspective,
               height, width, geometry);
    if (!geometry.degenerate && !FitsFloat(geometry.mapping)) geometry.problem = Problem::kTooLarge;
    geometry.degenerate |= job.box_rule == BoxRule::kRoiAligned && job.samples == kAutoSamples &&
                           (outline.top.x <= 0 || outline.left.y <= 0);
  }
  if (geometry.degenerate) return geometry;
  if (job.samples != kAutoSamples) {
    geometry.samples_x = geometry.samples_y = job.samples;
    return geometry;
  }
  const double across = AutoSamples(job.kind, geometry.extent.x, width);
  const double down = AutoSamples(job.kind, geometry.extent.y, height);
  if (across <= kMaxSamplesEachWay && down <= kMaxSamplesEachWay) {
    geometry.samples_x = static_cast<int>(across);
    geometry.samples_y = static_cast<int>(down);
  } else {
    geometry.problem = Problem::kTooManySamples;
  }
  return geometry;
}

}  // namespace gridsnip

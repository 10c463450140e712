// From a launch's tables to everything that a kernel needs for one tile.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "gridsnip/kernels/fault.h"
#include "gridsnip/kernels/geometry.h"
#include "gridsnip/kernels/host_device.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

// How coordinates along one side of a source become indices, which have pixel centres on integers.
template <typename Real>
struct Axis {
  // index = coordinate * scale + offset
  Real scale;
  Real offset;
  // A coordinate outside these, or NaN, gives the fill value. They bound the coordinate and not the
  // index, where rounding would blur the edge of `cutoff`.
  Real keep_low;
  Real keep_high;
  Real last;
  // How far past the first and the last pixel centre the mirrors of `reflection` stand.
  Real mirror_margin;
};

template <typename Real>
GRIDSNIP_SHARED Axis<Real> AxisOf(const JobSettings& job, int size) {
  constexpr Real kHuge = std::numeric_limits<Real>::max();
  const bool normalised = ListsCoordinates(job.kind);
  const Real side = size;
  const Real span = job.align_corners ? side - 1 : side;
  const Real margin = job.align_corners ? 0 : 0.5;
  Axis<Real> axis = {.scale = normalised ? span / 2 : span / side,
                     .offset = normalised ? (side - 1) / 2 : -margin,
                     .keep_low = -kHuge,
                     .keep_high = kHuge,
                     .last = side - 1,
                     .mirror_margin = margin};
  if (job.padding == Padding::kCutoff) {
    axis.keep_low = normalised ? -1 : 0;
    axis.keep_high = normalised ? 1 : side;
  } else if ((job.padding == Padding::kZeros || job.padding == Padding::kRoi) && span > 0) {
    // Under `zeros`, no filter reaches the source from further out than two pixels.
    const Real reach = job.padding == Padding::kRoi ? 1 : 2;
    axis.keep_low = (-reach - axis.offset) / axis.scale;
    axis.keep_high = (axis.last + reach - axis.offset) / axis.scale;
  }
  return axis;
}

// The part of the output that belongs to a region, padding included.
struct Slot {
  int32_t height;
  int32_t width;
};

GRIDSNIP_SHARED Slot SlotOf(const JobSettings& job, const Placement& placement) {
  return job.packed ? Slot{placement.height, placement.width} : Slot{job.height, job.width};
}

GRIDSNIP_SHARED int CellCount(const Tiling& tiling, Slot slot) {
  return DivideUp(slot.height, tiling.cell_rows) * slot.width;
}

template <typename Real>
struct Region {
  SourceEntry source;
  Axis<Real> x;
  Axis<Real> y;
  Padding padding;
  Real fill;
  Real pad;

  // Pairs of x and y, one for each output pixel; null when `mapping` gives them.
  const Real* coordinates;
  Mapping<Real> mapping;
  int32_t samples_x;
  int32_t samples_y;
  // The reciprocals of the two counts, and of their product.
  Real sample_step_x;
  Real sample_step_y;
  Real sample_weight;

  int32_t height;
  int32_t width;
  Slot slot;
  int32_t channels;
  const ChannelRule<Real>* channel_rules;  // may be null

  // Offsets and strides are in elements. Pixels are numbered row by row through the slot.
  void* output;
  int64_t output_offset;
  int32_t output_channel_stride;
  int32_t output_pixel_stride;
  ElementType output_type;

  // What the sum over a pixel's samples of one source channel becomes.
  [[nodiscard]] GRIDSNIP_SHARED ChannelRule<Real> RuleOf(int channel) const {
    if (channel_rules == nullptr) return PlainRule(channel);
    const ChannelRule<Real>& rule = channel_rules[channel];
    return {rule.scale * sample_weight, rule.bias, rule.destination};
  }

  [[nodiscard]] GRIDSNIP_SHARED ChannelRule<Real> PlainRule(int channel) const {
    return {sample_weight, 0, channel};
  }

  [[nodiscard]] GRIDSNIP_SHARED int64_t OutputIndex(int pixel, int channel) const {
    return output_offset + int64_t{pixel} * output_pixel_stride +
           int64_t{channel} * output_channel_stride;
  }
};

// Whether a sample's x depends only on its column, and its y only on its row.
template <typename Real>
GRIDSNIP_SHARED bool IsUpright(const Region<Real>& region) {
  const Mapping<Real>& map = region.mapping;
  return region.coordinates == nullptr && map.x.per_t == 0 && map.x.per_st == 0 &&
         map.y.per_s == 0 && map.y.per_st == 0 && map.w.per_s == 0 && map.w.per_t == 0;
}

// The source that region number `region` names, or -1 if there is none such.
GRIDSNIP_SHARED int SourceIndexOf(const std::byte* tables, const Job& job, int region) {
  if (const int32_t* planned = job.planned_indices.In(tables)) return planned[region];
  if (job.indices.data == nullptr) return 0;
  const auto checked = [&](const auto* indices) {
    const auto index = indices[region * job.indices.stride];
    return index >= 0 && index < job.settings.sources ? static_cast<int>(index) : -1;
  };
  switch (job.indices.type) {
    case ElementType::kInt32:
      return checked(static_cast<const int32_t*>(job.indices.data));
    case ElementType::kFloat32:
      return checked(static_cast<const float*>(job.indices.data));
    case ElementType::kFloat64:
      return checked(static_cast<const double*>(job.indices.data));
    default:
      return checked(static_cast<const int64_t*>(job.indices.data));
  }
}

template <typename Real>
GRIDSNIP_SHARED Polynomial<Real> Narrow(const Polynomial<double>& p) {
  return {static_cast<Real>(p.constant), static_cast<Real>(p.per_s), static_cast<Real>(p.per_t),
          static_cast<Real>(p.per_st)};
}

GRIDSNIP_SHARED Placement PlacementOf(const std::byte* tables, const Job& job, int index) {
  if (const Placement* placements = job.placements.In(tables)) return placements[index];
  const JobSettings& settings = job.settings;
  return {settings.height, settings.width,
          int64_t{index} * settings.height * settings.width * settings.channels};
}

// The next three fill in a part of `region` each, and can run at the same time. A region with a bad
// index or bad numbers is reported, and gives the fill value.

template <typename Real>
GRIDSNIP_SHARED void ResolveSource(const std::byte* tables, const Job& job, int index,
                                   Region<Real>& region) {
  const int source = SourceIndexOf(tables, job, index);
  region.source = job.sources.In(tables)[std::max(source, 0)];
  region.x = AxisOf<Real>(job.settings, region.source.width);
  region.y = AxisOf<Real>(job.settings, region.source.height);
  region.padding = job.settings.padding;
  region.fill = job.settings.fill;
  if (source < 0) {
    region.x.offset = region.x.keep_low = std::numeric_limits<Real>::quiet_NaN();
    Report(job.fault, {Problem::kBadIndex, index});
  }
}

template <typename Real>
GRIDSNIP_SHARED void ResolveOutput(const std::byte* tables, const Job& job, int index,
                                   Region<Real>& region) {
  const JobSettings& settings = job.settings;
  const Placement placement = PlacementOf(tables, job, index);
  const Slot slot = SlotOf(settings, placement);
  const bool planar = settings.output_layout == Layout::kChannelsFirst;
  region.height = placement.height;
  region.width = placement.width;
  region.slot = slot;
  region.pad = settings.pad;
  region.channels = settings.channels;
  region.channel_rules = static_cast<const ChannelRule<Real>*>(job.channel_rules.In(tables));
  region.output = job.output;
  region.output_offset = placement.offset;
  region.output_channel_stride = planar ? slot.height * slot.width : 1;
  region.output_pixel_stride = planar ? 1 : settings.channels;
  region.output_type = settings.output_type;
}

template <typename Real>
GRIDSNIP_SHARED void ResolveMapping(const std::byte* tables, const Job& job, int index,
                                    Region<Real>& region) {
  const JobSettings& settings = job.settings;
  const Placement placement = PlacementOf(tables, job, index);
  if (ListsCoordinates(settings.kind)) {
    const int64_t first = settings.kind == RegionKind::kGrid
                              ? int64_t{index} * placement.height * placement.width
                              : placement.offset / settings.channels;
    region.coordinates = static_cast<const Real*>(job.regions) + 2 * first;
    region.samples_x = region.samples_y = 1;
    region.sample_weight = 1;
    return;
  }
  double values[kMaxRegionValues];
  if (const double* planned = job.planned_parameters.In(tables)) {
    ReadRegion(settings, planned, index, values);
  } else {
    ReadRegion(settings, static_cast<const Real*>(job.regions), index, values);
  }
  const double scale = job.sources.In(tables)[std::max(SourceIndexOf(tables, job, index), 0)].scale;
  const Geometry geometry = GeometryOf(settings, values, scale, placement.height, placement.width);
  const Mapping<double>& map = geometry.mapping;
  region.coordinates = nullptr;
  region.mapping = {static_cast<Real>(map.origin_x), static_cast<Real>(map.origin_y),
                    Narrow<Real>(map.x), Narrow<Real>(map.y), Narrow<Real>(map.w)};
  region.samples_x = geometry.samples_x;
  region.samples_y = geometry.samples_y;
  region.sample_step_x = Real{1} / geometry.samples_x;
  region.sample_step_y = Real{1} / geometry.samples_y;
  region.sample_weight = Real{1} / (geometry.samples_x * geometry.samples_y);
  if (geometry.problem != Problem::kNone) Report(job.fault, {geometry.problem, index});
  if (geometry.problem != Problem::kNone || geometry.degenerate) {
    region.mapping.origin_x = std::numeric_limits<Real>::quiet_NaN();
  }
}

template <typename Real>
GRIDSNIP_SHARED Region<Real> ResolveRegion(const std::byte* tables, const Job& job, int index) {
  Region<Real> region = {};
  ResolveSource(tables, job, index, region);
  ResolveOutput(tables, job, index, region);
  ResolveMapping(tables, job, index, region);
  return region;
}

// The cells and the source channels of one tile.
struct TileRange {
  int32_t first_cell;
  int32_t end_cell;
  int32_t first_channel;
  int32_t end_channel;
};

GRIDSNIP_SHARED int64_t PartCount(const Job& job, Slot slot) {
  return int64_t{DivideUp(CellCount(job.tiling, slot), job.tiling.cells)} *
         DivideUp(job.settings.channels, job.tiling.channels);
}

GRIDSNIP_SHARED TileRange RangeOf(const Job& job, Slot slot, int part) {
  const Tiling& tiling = job.tiling;
  const int cells = CellCount(tiling, slot);
  const int cell_parts = DivideUp(cells, tiling.cells);
  const int first_cell = part % cell_parts * tiling.cells;
  const int first_channel = part / cell_parts * tiling.channels;
  return {first_cell, std::min(first_cell + tiling.cells, cells), first_channel,
          std::min(first_channel + tiling.channels, job.settings.channels)};
}

// A launch of one job with equal slots lists no tiles. Its regions vary fastest, so that those
// which overlap read the same channels at about the same time, and find them in the cache.
GRIDSNIP_SHARED Tile TileAt(const std::byte* tables, TableRef<Tile> tiles, int index) {
  if (const Tile* listed = tiles.In(tables)) return listed[index];
  const int regions = reinterpret_cast<const Job*>(tables)->settings.regions;
  return {0, index % regions, index / regions};
}

}  // namespace gridsnip

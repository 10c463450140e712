#include "gridsnip/kernels/crop_sizes.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <variant>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/fault.h"
#include "gridsnip/kernels/geometry.h"

namespace gridsnip {
namespace {

// Sides are doubles until they are known to be within the limits.
template <typename... Name>
absl::StatusOr<Placement> CheckedSize(double height, double width, double least,
                                      const Name&... name) {
  if (height < least || width < least) {
    return Invalid(name..., " is ", height, " high and ", width, " wide; expected at least ",
                   least);
  }
  if (!(height <= kMaxSide && width <= kMaxSide && height * width <= kMaxCropPixels)) {
    return PastLimit(name..., " is ", height, " high and ", width, " wide; the limit is ", kMaxSide,
                     " pixels a side and ", kMaxCropPixels, " in all");
  }
  return Placement{static_cast<int32_t>(height), static_cast<int32_t>(width)};
}

absl::StatusOr<Placement> SizeFromOutline(const OutputSize& size, const SamplePlan& plan,
                                          int32_t region) {
  double values[kMaxRegionValues];
  ReadRegion(plan.settings, plan.parameters.data(), region, values);
  if (!AllFinite(values)) return ToStatus({Problem::kNotFinite, region});
  const Outline outline = OutlineOf(plan.settings, values, ScaleOf(plan, region));
  double height = WholePixels(outline.height);
  double width = WholePixels(outline.width);
  if (const auto* fixed = std::get_if<FixedHeight>(&size)) {
    width = std::ceil(fixed->height * width / height);
    height = fixed->height;
    if (fixed->max_width) width = std::min<double>(width, *fixed->max_width);
  }
  return CheckedSize(height, width, 1, "the crop of region ", region);
}

// Fills in the placements' sizes, and returns the least slot, which an empty result has too.
absl::StatusOr<Placement> SizeRaggedCrops(const SampleSpec& spec, SamplePlan& plan) {
  const OutputSize& size = spec.options.size;
  const int32_t regions = plan.settings.regions;
  plan.placements.resize(regions);
  if (const auto* sizes = std::get_if<std::vector<Size>>(&size)) {
    if (std::ssize(*sizes) != regions) {
      return Invalid("there are ", sizes->size(), " sizes; expected one for each of ", regions,
                     " regions");
    }
    for (int32_t i = 0; i < regions; ++i) {
      GRIDSNIP_ASSIGN_OR_RETURN(
          plan.placements[i],
          CheckedSize((*sizes)[i].height, (*sizes)[i].width, 1, "sizes[", i, "]"));
    }
    return Placement{};
  }
  if (spec.kind == RegionKind::kMatrices) {
    return Invalid("matrices have no size of their own; expected a height and a width");
  }
  if (!spec.parameters || spec.indices_in_task) {
    return Invalid("a size that follows the regions needs them and their indices in host memory");
  }
  Placement least;
  if (const auto* fixed = std::get_if<FixedHeight>(&size)) {
    if (fixed->max_width && *fixed->max_width < 1) {
      return Invalid("max_width is ", *fixed->max_width, "; expected at least 1");
    }
    GRIDSNIP_ASSIGN_OR_RETURN(least, CheckedSize(fixed->height, 1, 1, "size"));
    least.width = 0;
  }
  for (int32_t i = 0; i < regions; ++i) {
    GRIDSNIP_ASSIGN_OR_RETURN(plan.placements[i], SizeFromOutline(size, plan, i));
  }
  return least;
}

// The size of the largest crop. The placements stay empty if all crops have it by definition.
absl::StatusOr<Placement> SizeCrops(const SampleSpec& spec, SamplePlan& plan) {
  if (spec.kind == RegionKind::kGrid) {
    return CheckedSize(spec.regions_shape[1], spec.regions_shape[2], 0, "the grid");
  }
  if (const auto* size = std::get_if<Size>(&spec.options.size)) {
    return CheckedSize(size->height, size->width, 1, "size");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(Placement largest, SizeRaggedCrops(spec, plan));
  for (const Placement& crop : plan.placements) {
    largest = {std::max(largest.height, crop.height), std::max(largest.width, crop.width)};
  }
  return largest;
}

// Makes each run of points with one source a region, and leaves one index for each.
void PlanPointRuns(int64_t points, SamplePlan& plan) {
  std::vector<int32_t> sources;
  for (int64_t first = 0, end = 0; first < points; first = end) {
    const int64_t limit = std::min(points, first + kMaxSide);
    end = limit;
    if (!plan.indices.empty()) {
      for (end = first; end < limit && plan.indices[end] == plan.indices[first];) ++end;
      sources.push_back(plan.indices[first]);
    }
    const auto length = static_cast<int32_t>(end - first);
    plan.point_runs.push_back({1, length, first * plan.settings.channels});
    plan.settings.width = std::max(plan.settings.width, length);
  }
  plan.indices = std::move(sources);
  plan.settings.height = 1;
  plan.settings.regions = static_cast<int32_t>(plan.point_runs.size());
  plan.output_shape = {points, plan.settings.channels};
}

}  // namespace

absl::Status PlanCropSizes(const SampleSpec& spec, SamplePlan& plan) {
  const SampleOptions& options = spec.options;
  JobSettings& settings = plan.settings;
  if (ListsCoordinates(spec.kind) &&
      (!std::holds_alternative<NaturalSize>(options.size) || options.padded_width)) {
    return Invalid("size and padded_width do not apply to ", Name(spec.kind),
                   ", whose shape is that of the output");
  }
  if (options.packed && options.padded_width) {
    return Invalid("padded_width does not apply to a packed output");
  }
  if (spec.kind == RegionKind::kPoints) {
    PlanPointRuns(spec.regions_shape[0], plan);
    return absl::OkStatus();
  }

  GRIDSNIP_ASSIGN_OR_RETURN(Placement slot, SizeCrops(spec, plan));
  if (options.packed || options.padded_width) plan.placements.resize(settings.regions, slot);
  const int64_t width = options.padded_width.value_or(slot.width);
  if (width < slot.width) {
    return Invalid("padded_width is ", width, "; expected at least that of the widest crop, ",
                   slot.width);
  }
  if (!options.packed) {
    GRIDSNIP_ASSIGN_OR_RETURN(slot, CheckedSize(slot.height, width, 0, "the padded size"));
  }
  settings.height = slot.height;
  settings.width = slot.width;

  int64_t values = 0;
  for (Placement& crop : plan.placements) {
    crop.offset = values;
    const Placement& taken = options.packed ? crop : slot;
    if (__builtin_add_overflow(values, int64_t{settings.channels} * taken.height * taken.width,
                               &values)) {
      return PastLimit("the size of the output overflows 64 bits");
    }
  }
  if (options.packed) {
    plan.output_shape = {values};
  } else if (plan.output_layout == Layout::kChannelsFirst) {
    plan.output_shape = {settings.regions, settings.channels, slot.height, slot.width};
  } else {
    plan.output_shape = {settings.regions, slot.height, slot.width, settings.channels};
  }
  return absl::OkStatus();
}

}  // namespace gridsnip

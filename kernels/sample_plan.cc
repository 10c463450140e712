#include "gridsnip/kernels/sample_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/crop_sizes.h"
#include "gridsnip/kernels/fault.h"
#include "gridsnip/kernels/geometry.h"
#include "gridsnip/kernels/option_checks.h"
#include "gridsnip/kernels/region_indices.h"

namespace gridsnip {
namespace {

// The numbers in one parametric region; 0 for grids and points.
absl::StatusOr<int32_t> ValuesPerRegion(const SampleSpec& spec) {
  const Shape& shape = spec.regions_shape;
  const auto is = [&](const Shape& item) {
    return !shape.empty() && std::ranges::equal(absl::MakeSpan(shape).subspan(1), item);
  };
  std::string_view expected;
  switch (spec.kind) {
    case RegionKind::kGrid:
      if (shape.size() == 4 && shape[3] == 2) return 0;
      expected = "[N,height,width,2]";
      break;
    case RegionKind::kPoints:
      if (is({2})) return 0;
      expected = "[P,2]";
      break;
    case RegionKind::kBoxes:
      if (is({spec.box_rule == BoxRule::kPlain ? 4 : 5})) return shape[1];
      expected = spec.box_rule == BoxRule::kPlain ? "[N,4]" : "[N,5]";
      break;
    case RegionKind::kRotatedBoxes:
      if (is({5})) return 5;
      expected = "[N,5]";
      break;
    case RegionKind::kQuads:
      if (is({4, 2})) return 8;
      expected = "[N,4,2]";
      break;
    case RegionKind::kMatrices:
      if (is({2, 3}) || is({3, 3})) return shape[1] * 3;
      expected = "[N,2,3] or [N,3,3]";
      break;
  }
  return Invalid("the shape of the ", Name(spec.kind), " is ", ShapeText(shape), "; expected ",
                 expected);
}

// Empty when every region has source 0, or the kernel reads the indices.
absl::StatusOr<std::vector<int32_t>> SourceIndices(const SampleSpec& spec, int64_t regions) {
  const int64_t sources = std::ssize(spec.sources);
  if (spec.counts && (spec.indices || spec.indices_in_task)) {
    return Invalid("both counts and indices are given; expected one of them");
  }
  if (sources == 0 && regions > 0) {
    return Invalid("there are ", regions, " regions and no source; expected at least one");
  }
  if (spec.counts) {
    if (std::ssize(*spec.counts) != sources) {
      return Invalid("counts has ", spec.counts->size(), " elements; expected one for each of ",
                     sources, " sources");
    }
    return CountsToIndices(*spec.counts, regions);
  }
  if (spec.indices) return CheckedIndices(*spec.indices, regions, sources);
  if (spec.indices_in_task && spec.kind == RegionKind::kPoints) {
    return Invalid("the indices of points must be in host memory");
  }
  if (sources > 1 && regions > 0 && !spec.indices_in_task) {
    return Invalid("there are ", sources, " sources; expected counts or indices to say which ",
                   "regions belong to each");
  }
  return std::vector<int32_t>();
}

absl::Status PlanRegions(const SampleSpec& spec, const WorkLimits& limits, SamplePlan& plan) {
  GRIDSNIP_ASSIGN_OR_RETURN(plan.settings.values_per_region, ValuesPerRegion(spec));
  GRIDSNIP_RETURN_IF_ERROR(
      ByteSize(Name(spec.kind), ElementType::kFloat64, spec.regions_shape).status());
  const int64_t regions = spec.regions_shape[0];
  int64_t most = std::numeric_limits<int32_t>::max();
  if (spec.kind != RegionKind::kPoints) most = std::min(most, limits.max_regions);
  if (regions > most) {
    return PastLimit("there are ", regions, " regions; the limit is ", most, " (--max-regions)");
  }
  plan.settings.regions = static_cast<int32_t>(regions);
  GRIDSNIP_ASSIGN_OR_RETURN(plan.indices, SourceIndices(spec, regions));
  if (spec.parameters && !ListsCoordinates(spec.kind)) {
    if (std::ssize(*spec.parameters) != regions * plan.settings.values_per_region) {
      return Invalid("there are ", spec.parameters->size(), " numbers for ", Name(spec.kind),
                     " of shape ", ShapeText(spec.regions_shape));
    }
    plan.parameters.assign(spec.parameters->begin(), spec.parameters->end());
  }
  return absl::OkStatus();
}

// Whether `GeometryOf` is sure to find no fault in any region, and to take the samples asked for.
// With tiny crops, it would cost as much as the sampling.
bool AreOrdinaryBoxes(const SamplePlan& plan) {
  const RegionKind kind = plan.settings.kind;
  // A number times a scale stays well within float32's range.
  const auto ordinary = [](double value) { return std::abs(value) < 1e15; };
  return (kind == RegionKind::kBoxes || kind == RegionKind::kRotatedBoxes) &&
         plan.settings.samples != kAutoSamples && std::ranges::all_of(plan.parameters, ordinary) &&
         std::ranges::all_of(plan.sources, ordinary, &SourceShape::scale);
}

// Checks the numbers of each parametric region, and returns the samples that the call takes.
absl::StatusOr<double> CheckGeometry(const SampleSpec& spec, SamplePlan& plan) {
  const JobSettings& settings = plan.settings;
  double samples = static_cast<double>(plan.output_bytes) / ElementSize(plan.output_type);
  if (plan.parameters.empty() || spec.indices_in_task) {
    return samples * std::max(settings.samples * settings.samples, 1);
  }
  if (plan.placements.empty() && AreOrdinaryBoxes(plan)) {
    return samples * settings.samples * settings.samples;
  }
  for (int32_t region = 0; region < settings.regions; ++region) {
    const Placement crop = plan.placements.empty() ? Placement{settings.height, settings.width}
                                                   : plan.placements[region];
    double values[kMaxRegionValues];
    ReadRegion(settings, plan.parameters.data(), region, values);
    const Geometry geometry =
        GeometryOf(settings, values, ScaleOf(plan, region), crop.height, crop.width);
    if (geometry.problem != Problem::kNone) return ToStatus({geometry.problem, region});
    if (geometry.degenerate) plan.degenerate.push_back(region);
    samples += (geometry.samples_x * geometry.samples_y - 1.0) * crop.height * crop.width *
               settings.channels;
  }
  return samples;
}

}  // namespace

absl::StatusOr<SamplePlan> PlanSample(const SampleSpec& spec, const WorkLimits& limits) {
  SamplePlan plan;
  GRIDSNIP_RETURN_IF_ERROR(PlanOptions(spec, plan));
  GRIDSNIP_RETURN_IF_ERROR(PlanRegions(spec, limits, plan));
  GRIDSNIP_RETURN_IF_ERROR(PlanCropSizes(spec, plan));
  GRIDSNIP_ASSIGN_OR_RETURN(plan.output_bytes,
                            ByteSize("the output", plan.output_type, plan.output_shape));
  GRIDSNIP_RETURN_IF_ERROR(CheckReplySize("the output", plan.output_bytes, limits));
  GRIDSNIP_ASSIGN_OR_RETURN(const double samples, CheckGeometry(spec, plan));
  if (samples > std::min<double>(limits.max_samples, 0x1p62)) {
    return PastLimit("the request takes ", samples, " samples; the limit is ", limits.max_samples,
                     " (--max-samples)");
  }
  plan.samples = static_cast<int64_t>(samples);
  return plan;
}

absl::StatusOr<GradientPlan> PlanGradient(const SamplePlan& plan, const GradientOptions& options,
                                          const WorkLimits& limits) {
  const ElementType type = plan.key.source_type;
  if (!IsFloating(type) || !IsFloating(plan.output_type)) {
    return Invalid("the sources are ", Name(type), " and the output is ", Name(plan.output_type),
                   "; a gradient needs floating types");
  }
  if (options.regions && !ListsCoordinates(plan.settings.kind)) {
    return Invalid("grids and points have a gradient, but ", Name(plan.settings.kind), " do not");
  }
  if (!options.sources && !options.regions) {
    return Invalid("no gradient is asked for; expected that of the sources, the regions or both");
  }
  GradientPlan gradient = {.options = options};
  const int64_t real_size = ElementSize(CoordinateType(type));
  if (options.regions && plan.output_bytes > 0) {
    gradient.region_bytes =
        plan.output_bytes / ElementSize(plan.output_type) / plan.settings.channels * 2 * real_size;
  }
  int64_t values = 0;
  if (options.sources) {
    for (const SourceShape& source : plan.sources) {
      gradient.source_offsets.push_back(values * ElementSize(type));
      values += source.height * source.width * plan.settings.channels;
      // As it goes, so that the sum cannot overflow.
      GRIDSNIP_RETURN_IF_ERROR(CheckReplySize("the gradients", values * ElementSize(type), limits));
    }
    gradient.source_offsets.push_back(values * ElementSize(type));
    gradient.cpu_workspace_bytes = type == CoordinateType(type) ? 0 : values * real_size;
    gradient.cuda_workspace_bytes =
        options.repeatable ? (values + 1) * int64_t{sizeof(int64_t)} : gradient.cpu_workspace_bytes;
  }
  GRIDSNIP_RETURN_IF_ERROR(
      CheckReplySize("the gradients", values * ElementSize(type) + gradient.region_bytes, limits));
  return gradient;
}

}  // namespace gridsnip

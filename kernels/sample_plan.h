// Validation and sizing of one Sample call. Whatever passes here cannot fail in a kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/core/element_type.h"
#include "gridsnip/core/sample_options.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/kernels/limits.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

struct SourceShape {
  int64_t height = 0;
  int64_t width = 0;
  Layout layout = Layout::kChannelsLast;
  // Multiplies the coordinates of boxes, rotated boxes and quads.
  double scale = 1;
};

// A Sample call without its pixels and its grids. The spans are read only by `PlanSample`.
struct SampleSpec {
  ElementType source_type = ElementType::kUint8;
  int64_t channels = 0;
  std::vector<SourceShape> sources;

  RegionKind kind = RegionKind::kGrid;
  Shape regions_shape;
  // The values of boxes, rotated boxes, quads or matrices. When unset, the kernel reads them from
  // `SampleTask::regions` and checks them there, which needs a size that does not depend on them.
  std::optional<absl::Span<const double>> parameters;
  // How boxes are read; anything but the default is for `roi_align`.
  BoxRule box_rule = BoxRule::kPlain;

  // At most one of these three. With a single source none is needed.
  std::optional<absl::Span<const int64_t>> counts;
  std::optional<absl::Span<const int64_t>> indices;
  // The kernel reads the indices from `SampleTask::indices` and checks them there.
  bool indices_in_task = false;

  SampleOptions options;
};

// Tasks with equal keys run the same compiled kernel, and so can share a launch.
struct KernelKey {
  ElementType source_type = ElementType::kUint8;
  Filter filter = Filter::kBilinear;
  bool operator==(const KernelKey&) const = default;
};

// A checked call. It holds private copies of what was checked.
struct SamplePlan {
  KernelKey key;
  std::vector<SourceShape> sources;

  ElementType output_type = ElementType::kUint8;
  Layout output_layout = Layout::kChannelsLast;
  // [N,C,H,W] or [N,H,W,C]; [P,C] for points; one dimension when packed.
  Shape output_shape;
  int64_t output_bytes = 0;
  // Output values times the samples that each one takes: a measure of the work.
  int64_t samples = 0;
  // Each crop's valid size and its offset in the output, in elements. Empty for points, and when
  // the result is not packed and all crops fill it by their definition.
  std::vector<Placement> placements;
  // Regions that have no mapping and give the fill value, in rising order.
  std::vector<int64_t> degenerate;

  // The rest is for the kernels.
  JobSettings settings;
  std::vector<double> parameters;
  std::vector<int32_t> indices;
  // Neighbouring points of one source are sampled as a region of one row.
  std::vector<Placement> point_runs;
  std::vector<ChannelRule<double>> channel_rules;
};

// INVALID_ARGUMENT names the field, the element, the value and what was expected.
absl::StatusOr<SamplePlan> PlanSample(const SampleSpec& spec, const WorkLimits& limits = {});

// The sizes of a backward pass.
struct GradientPlan {
  GradientOptions options;
  // The sources' gradients lie back to back in one buffer, each with its source's type, shape and
  // layout. These are their byte offsets, and then the total. Empty when they are not wanted.
  std::vector<int64_t> source_offsets;
  // The gradient of a grid or of points has their shape and the sources' CoordinateType.
  int64_t region_bytes = 0;
  // Scratch memory, on the device that runs the task.
  int64_t cpu_workspace_bytes = 0;
  int64_t cuda_workspace_bytes = 0;
};

// The gradients together count against `limits.max_output_bytes`.
absl::StatusOr<GradientPlan> PlanGradient(const SamplePlan& plan, const GradientOptions& options,
                                          const WorkLimits& limits = {});

}  // namespace gridsnip

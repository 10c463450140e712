#include "gridsnip/kernels/rulebook_plan.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>

#include "absl/random/random.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/voxel_chains.h"

namespace gridsnip {
namespace {

constexpr int64_t kMaxStep = 1 << 15;  // a stride or a dilation
constexpr int64_t kMaxPadding = kMaxKernelSize * kMaxStep;
constexpr int64_t kMaxExtent = 1 << 30;
constexpr int32_t kMaxInt32 = std::numeric_limits<int32_t>::max();
static_assert(kMaxExtent + 2 * kMaxPadding <= kMaxInt32);

// Sets the last `dimensions` of `extents`, unless `values` is empty.
absl::Status ReadExtents(std::string_view name, const Shape& values, int dimensions, int64_t least,
                         int64_t most, Extents& extents) {
  if (values.empty()) return absl::OkStatus();
  if (values.size() != 1 && std::ssize(values) != dimensions) {
    return Invalid(name, " is ", ShapeText(values), "; expected one value, or ", dimensions,
                   " for coordinates of ", dimensions, " dimensions");
  }
  for (int d = 0; d < dimensions; ++d) {
    const int at = values.size() == 1 ? 0 : d;
    if (values[at] < least) {
      return Invalid(name, "[", at, "] is ", values[at], "; expected at least ", least);
    }
    if (values[at] > most) {
      return PastLimit(name, "[", at, "] is ", values[at], "; the limit is ", most);
    }
    extents[3 - dimensions + d] = static_cast<int32_t>(values[at]);
  }
  return absl::OkStatus();
}

Shape ShapeOf(const VoxelWindow& window, const Extents& extents) {
  return {extents.end() - window.dimensions, extents.end()};
}

absl::Status CentreWindow(const VoxelOptions& options, VoxelWindow& window) {
  Extents centred;
  for (int d = 0; d < 3; ++d) {
    if (window.kernel[d] % 2 == 0) {
      return Invalid("kernel_size is ", ShapeText(options.kernel_size),
                     "; expected odd sizes in a submanifold convolution");
    }
    centred[d] = window.kernel[d] / 2 * window.dilation[d];
  }
  if (window.stride != Extents{1, 1, 1}) {
    return Invalid("stride is ", ShapeText(options.stride),
                   "; expected 1 in a submanifold convolution");
  }
  // Users of spconv leave the padding at 0, which it ignores.
  if (window.padding != centred && window.padding != Extents{}) {
    return Invalid("padding is ", ShapeText(options.padding), "; expected none, or ",
                   ShapeText(ShapeOf(window, centred)), ", in a submanifold convolution");
  }
  window.padding = centred;
  return absl::OkStatus();
}

absl::Status PlanWindow(const VoxelOptions& options, VoxelWindow& window) {
  if (options.kernel_size.empty()) {
    return Invalid("kernel_size is missing; expected one value, or one for each dimension");
  }
  const int dimensions = window.dimensions;
  GRIDSNIP_RETURN_IF_ERROR(ReadExtents("kernel_size", options.kernel_size, dimensions, 1,
                                       kMaxKernelSize, window.kernel));
  GRIDSNIP_RETURN_IF_ERROR(
      ReadExtents("stride", options.stride, dimensions, 1, kMaxStep, window.stride));
  GRIDSNIP_RETURN_IF_ERROR(
      ReadExtents("padding", options.padding, dimensions, 0, kMaxPadding, window.padding));
  GRIDSNIP_RETURN_IF_ERROR(
      ReadExtents("dilation", options.dilation, dimensions, 1, kMaxStep, window.dilation));
  return options.submanifold ? CentreWindow(options, window) : absl::OkStatus();
}

absl::Status PlanSpace(const VoxelOptions& options, RulebookPlan& plan) {
  VoxelWindow& window = plan.window;
  window.last_batch = kMaxInt32;
  if (options.spatial_shape.empty()) {
    if (!options.submanifold) {
      return Invalid("spatial_shape is missing; expected it unless the convolution is submanifold");
    }
    window.first_input.fill(std::numeric_limits<int32_t>::min());
    window.last_input.fill(kMaxInt32);
    return absl::OkStatus();
  }
  Extents shape = {1, 1, 1};
  GRIDSNIP_RETURN_IF_ERROR(
      ReadExtents("spatial_shape", options.spatial_shape, window.dimensions, 1, kMaxExtent, shape));
  int64_t batches = std::numeric_limits<int64_t>::max();
  for (int d = 0; d < 3; ++d) {
    const int32_t padded = shape[d] + 2 * window.padding[d];
    const int32_t span = (window.kernel[d] - 1) * window.dilation[d] + 1;
    if (padded < span) {
      return Invalid("spatial_shape[", d + window.dimensions - 3, "] is ", shape[d], ", or ",
                     padded, " with padding; expected at least the kernel's extent, ", span);
    }
    window.last_input[d] = shape[d] - 1;
    window.output_shape[d] = (padded - span) / window.stride[d] + 1;
    batches /= window.output_shape[d];
  }
  plan.output_spatial_shape = ShapeOf(window, window.output_shape);
  // Only a regular convolution gives its outputs keys.
  if (options.submanifold) return absl::OkStatus();
  if (batches == 0) {
    return PastLimit("the output's spatial shape is ", ShapeText(plan.output_spatial_shape),
                     "; the limit is a volume below 2^63");
  }
  window.last_batch = static_cast<int32_t>(std::min<int64_t>(batches - 1, kMaxInt32));
  return absl::OkStatus();
}

int32_t Reach(const RulebookPlan& plan) {
  const VoxelWindow& window = plan.window;
  if (plan.submanifold) return plan.taps;
  int32_t reach = 1;
  for (int d = 0; d < 3; ++d) {
    // The offsets through which one cell feeds outputs are this far apart.
    const int32_t period = window.stride[d] / std::gcd(window.stride[d], window.dilation[d]);
    reach *= std::min((window.kernel[d] + period - 1) / period, window.output_shape[d]);
  }
  return reach;
}

std::string VoxelText(const VoxelWindow& window, const int32_t* coordinates, int64_t index) {
  const int32_t* row = coordinates + index * (window.dimensions + 1);
  return absl::StrCat("coordinates[", index, "] is ",
                      ShapeText(Shape(row, row + window.dimensions + 1)));
}

}  // namespace

absl::StatusOr<RulebookPlan> PlanRulebook(const Shape& coordinates_shape,
                                          const VoxelOptions& options, const WorkLimits& limits) {
  const Shape& shape = coordinates_shape;
  if (shape.size() != 2 || shape[0] < 0 || (shape[1] != 3 && shape[1] != 4)) {
    return Invalid("coordinates has shape ", ShapeText(shape),
                   "; expected [N,3] or [N,4], with the batch index first");
  }
  GRIDSNIP_RETURN_IF_ERROR(CheckCount("voxels", shape[0]));
  RulebookPlan plan = {.window = {.dimensions = static_cast<int32_t>(shape[1] - 1)},
                       .submanifold = options.submanifold,
                       .inputs = static_cast<int32_t>(shape[0])};
  GRIDSNIP_RETURN_IF_ERROR(PlanWindow(options, plan.window));
  plan.taps = plan.window.kernel[0] * plan.window.kernel[1] * plan.window.kernel[2];
  if (plan.taps > kMaxKernelTaps) {
    return PastLimit("kernel_size is ", ShapeText(options.kernel_size), ", which is ", plan.taps,
                     " taps; the limit is ", kMaxKernelTaps);
  }
  GRIDSNIP_RETURN_IF_ERROR(PlanSpace(options, plan));
  // This also bounds the search for a regular convolution's outputs, which may find none.
  GRIDSNIP_RETURN_IF_ERROR(CheckReplySize(plan.submanifold ? "the rulebook" : "the inputs' taps",
                                          plan.NeighboursBytes(plan.inputs), limits));
  plan.reach = Reach(plan);
  plan.slots = static_cast<int64_t>(std::bit_ceil(uint64_t{4} * std::max(plan.inputs, 1)));
  thread_local absl::BitGen random;
  plan.seed = absl::Uniform<uint64_t>(random);
  return plan;
}

absl::Status CheckVoxels(const RulebookPlan& plan, const int32_t* coordinates) {
  const VoxelWindow& window = plan.window;
  for (int32_t index = 0; index < plan.inputs; ++index) {
    const Voxel voxel = window.Read(coordinates, index);
    if (window.HoldsInput(voxel)) continue;
    if (voxel.batch < 0 || voxel.batch > window.last_batch) {
      return Invalid(VoxelText(window, coordinates, index), "; expected a batch index of 0 to ",
                     window.last_batch);
    }
    Shape shape = ShapeOf(window, window.last_input);
    for (int64_t& extent : shape) ++extent;
    return Invalid(VoxelText(window, coordinates, index),
                   "; expected a batch index, then a cell inside spatial_shape ", ShapeText(shape));
  }
  using cpu::VoxelChains;
  const auto storage =
      std::make_unique_for_overwrite<int32_t[]>(VoxelChains::StorageFor(plan.inputs));
  const VoxelChains chains(window, coordinates, plan.inputs, plan.seed, storage.get());
  chains.Fill();
  for (int32_t index = 0; index < plan.inputs; ++index) {
    const int32_t twin = chains.EarlierTwin(index);
    if (twin == VoxelChains::kEnd) continue;
    return Invalid(VoxelText(window, coordinates, index), ", the same as coordinates[", twin,
                   "]; expected no repeats");
  }
  return absl::OkStatus();
}

}  // namespace gridsnip

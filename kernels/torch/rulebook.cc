#include <ATen/ops/empty.h>

#include "gridsnip/kernels/rulebook_plan.h"
#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/devices.h"
#include "gridsnip/kernels/torch/sparse.h"
#include "gridsnip/kernels/torch/typed_operator.h"

namespace gridsnip::ops {
namespace {

using RulebookTensors = std::tuple<at::Tensor, at::Tensor, std::vector<int64_t>>;

RulebookTensors FindRulebook(const at::Tensor& coordinates, const VoxelOptions& options) {
  RulebookPlan plan = ValueOrThrow(PlanRulebook(coordinates.sizes().vec(), options, kNoLimits));
  const at::Tensor inputs = coordinates.contiguous();
  if (inputs.is_cpu()) Throw(CheckVoxels(plan, inputs.const_data_ptr<int32_t>()));
  at::Tensor outputs = plan.submanifold  ? inputs.clone()
                       : inputs.is_cpu() ? OutputVoxelsOnCpu(plan, inputs)
                                         : OutputVoxelsOnGpu(plan, inputs);
  at::Tensor neighbours = at::empty({plan.taps, outputs.size(0)}, inputs.options());
  const at::Tensor workspace =
      at::empty({plan.workspace_bytes()}, inputs.options().dtype(at::kByte));
  RulebookTask task = {.plan = &plan,
                       .inputs = inputs.const_data_ptr<int32_t>(),
                       .outputs = (plan.submanifold ? inputs : outputs).const_data_ptr<int32_t>(),
                       .output_count = static_cast<int32_t>(outputs.size(0)),
                       .neighbours = neighbours.mutable_data_ptr<int32_t>(),
                       .workspace = workspace.mutable_data_ptr()};
  inputs.is_cpu() ? RunOnCpu(task) : RunOnGpu(task, inputs.device());
  return {std::move(neighbours), std::move(outputs), std::move(plan.output_spatial_shape)};
}

RulebookTensors InferRulebook(const at::Tensor& coordinates, const VoxelOptions& options) {
  TORCH_CHECK_NOT_IMPLEMENTED(options.submanifold || coordinates.sym_numel().maybe_as_int() == 0,
                              "the size of a rulebook can be inferred only for a submanifold");
  // The plan for no voxels has all that does not depend on their number, which may be symbolic.
  Shape shape;
  for (const c10::SymInt& size : coordinates.sym_sizes()) {
    shape.push_back(shape.empty() ? 0 : size.guard_int(__FILE__, __LINE__));
  }
  const RulebookPlan plan = ValueOrThrow(PlanRulebook(shape, options, kNoLimits));
  return {at::empty_symint({plan.taps, coordinates.sym_size(0)}, coordinates.options()),
          at::empty_symint(coordinates.sym_sizes(), coordinates.options()),
          plan.output_spatial_shape};
}

template <auto kBuild>
RulebookTensors WithVoxelOptions(const at::Tensor& coordinates, at::IntArrayRef kernel_size,
                                 bool submanifold, at::IntArrayRef spatial_shape,
                                 at::IntArrayRef stride, at::IntArrayRef padding,
                                 at::IntArrayRef dilation) {
  CheckTypeAndDevice(coordinates, "coordinates", at::kInt, coordinates.device());
  return kBuild(coordinates, {kernel_size.vec(), submanifold, spatial_shape.vec(), stride.vec(),
                              padding.vec(), dilation.vec()});
}

}  // namespace

RulebookTensors BuildRulebook(const at::Tensor& coordinates, at::IntArrayRef kernel_size,
                              bool submanifold, at::IntArrayRef spatial_shape,
                              at::IntArrayRef stride, at::IntArrayRef padding,
                              at::IntArrayRef dilation) {
  static const auto op = FindTyped<decltype(BuildRulebook)>("gridsnip::build_rulebook");
  return op.call(coordinates, kernel_size, submanifold, spatial_shape, stride, padding, dilation);
}

TORCH_LIBRARY_FRAGMENT(gridsnip, library) {
  // `int[1]` takes a number, or a list of any length.
  library.def(
      "build_rulebook(Tensor coordinates, int[1] kernel_size, bool submanifold=False, "
      "int[1] spatial_shape=[], int[1] stride=[], int[1] padding=[], int[1] dilation=[]) -> "
      "(Tensor, Tensor, int[])");
  Implement<WithVoxelOptions<FindRulebook>, WithVoxelOptions<InferRulebook>>(library,
                                                                             "build_rulebook");
}

}  // namespace gridsnip::ops

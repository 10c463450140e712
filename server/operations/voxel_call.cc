#include "gridsnip/server/operations/voxel_call.h"

#include <utility>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/rulebook.h"
#include "gridsnip/server/operations/int32.h"

namespace gridsnip::server {

absl::StatusOr<VoxelCall> VoxelCall::Plan(const VoxelSet& voxels, const WorkLimits& limits,
                                          Staging& staging) {
  const Shape& shape = voxels.coordinates.shape;
  VoxelCall call;
  GRIDSNIP_ASSIGN_OR_RETURN(call.plan, PlanRulebook(shape, voxels.options, limits));
  // The coordinates are narrowed from a copy, and checked in a table like that of the job.
  const int64_t input_bytes = shape[0] * shape[1] * int64_t{sizeof(int32_t)};
  GRIDSNIP_RETURN_IF_ERROR(staging.ReserveToPlan(3 * input_bytes + call.plan.workspace_bytes()));
  GRIDSNIP_ASSIGN_OR_RETURN(std::vector<int32_t> inputs,
                            Int32Values("coordinates", voxels.coordinates));
  GRIDSNIP_RETURN_IF_ERROR(CheckVoxels(call.plan, inputs.data()));
  call.outputs.spatial_shape = call.plan.output_spatial_shape;
  if (call.plan.submanifold) {
    call.outputs.coordinates = Tensor::Of(shape, std::move(inputs));
    call.staged_inputs = call.staged_outputs = staging.Add(call.outputs.coordinates);
    return call;
  }
  const auto reserve = [&](int64_t bytes) { return staging.ReserveToPlan(input_bytes + bytes); };
  GRIDSNIP_ASSIGN_OR_RETURN(
      std::vector<int32_t> outputs,
      cpu::OutputVoxels(call.plan, inputs.data(), limits, cpu::TbbParallelFor, reserve));
  const int64_t count = std::ssize(outputs) / shape[1];
  call.outputs.coordinates = Tensor::Of({count, shape[1]}, std::move(outputs));
  call.staged_inputs = staging.Add(Tensor::Of(shape, std::move(inputs)));
  call.staged_outputs = staging.Add(call.outputs.coordinates);
  return call;
}

RulebookTask VoxelCall::Task(const JobMemory& memory, std::byte* neighbours,
                             std::byte* workspace) const {
  return {.plan = &plan,
          .inputs = reinterpret_cast<const int32_t*>(memory.At(staged_inputs)),
          .outputs = reinterpret_cast<const int32_t*>(memory.At(staged_outputs)),
          .output_count = static_cast<int32_t>(output_count()),
          .neighbours = reinterpret_cast<int32_t*>(neighbours),
          .workspace = workspace};
}

absl::Status VoxelCall::CheckReply(int64_t output_bytes, const WorkLimits& limits) const {
  return CheckReplySize("the result and its coordinates", output_bytes + CoordinatesBytes(),
                        limits);
}

}  // namespace gridsnip::server

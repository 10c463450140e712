#include "gridsnip/server/operations/build_rulebook.h"

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/rulebook.h"
#include "gridsnip/server/operations/kernel_limits.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/rulebook.h"
#endif

namespace gridsnip::server {

absl::Status BuildRulebookOperation::Plan(const BuildRulebookRequest& request,
                                          const ServerLimits& limits) {
  GRIDSNIP_ASSIGN_OR_RETURN(call_,
                            VoxelCall::Plan(request.voxels, KernelLimits(limits), staging()));
  return call_.CheckReply(call_.NeighboursBytes(), KernelLimits(limits));
}

BuildRulebookReply BuildRulebookOperation::MakeReply(Results& results) const {
  return {.neighbours =
              results.Part(ElementType::kInt32, call_.NeighboursShape(), 0, call_.plan.inputs),
          .output_voxels = call_.Reply(results)};
}

int64_t BuildRulebookOperation::BookkeepingBytes() const { return call_.CoordinatesBytes(); }

Job::Sizes BuildRulebookOperation::sizes() const {
  return {.input_bytes = staging().bytes(),
          .output_bytes = call_.NeighboursBytes(),
          .cpu_workspace_bytes = call_.plan.workspace_bytes(),
          .cuda_workspace_bytes = call_.plan.workspace_bytes(),
          .work = call_.Lookups()};
}

void BuildRulebookOperation::RunOnCpu(absl::Span<const JobMemory> batch) const {
  cpu::FindNeighbours(TasksOf<BuildRulebookOperation>(batch));
}

#ifdef GRIDSNIP_HAS_CUDA
absl::Status BuildRulebookOperation::EnqueueOnCuda(absl::Span<const JobMemory> batch,
                                                   cuda::UploadTables upload,
                                                   cudaStream_t stream) const {
  return cuda::FindNeighbours(TasksOf<BuildRulebookOperation>(batch), upload, stream);
}
#endif

}  // namespace gridsnip::server

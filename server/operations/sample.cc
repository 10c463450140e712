#include "gridsnip/server/operations/sample.h"

#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/sample.h"

namespace gridsnip::server {

absl::Status SampleOperation::Plan(SampleRequest request, const ServerLimits& limits) {
  GRIDSNIP_ASSIGN_OR_RETURN(
      call_, SampleCall::Plan(std::move(request), limits, /*reads_pixels=*/true, staging()));
  return absl::OkStatus();
}

SampleReply SampleOperation::MakeReply(Results& results) const {
  const SamplePlan& plan = call_.plan;
  SampleReply reply{.output = results.Part(plan.output_type, plan.output_shape),
                    .layout = plan.output_layout,
                    .channels = plan.settings.channels,
                    .degenerate = plan.degenerate};
  if (plan.settings.kind != RegionKind::kPoints) {
    reply.sizes.assign(plan.settings.regions, {plan.settings.height, plan.settings.width});
  }
  for (size_t i = 0; i < plan.placements.size(); ++i) {
    reply.sizes[i] = {plan.placements[i].height, plan.placements[i].width};
    if (plan.settings.packed) reply.offsets.push_back(plan.placements[i].offset);
  }
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    reply.sources.push_back(
        {{plan.sources[i].height, plan.sources[i].width}, call_.regions_per_source[i]});
  }
  return reply;
}

Job::Sizes SampleOperation::sizes() const {
  return {.input_bytes = staging().bytes(),
          .output_bytes = call_.plan.output_bytes,
          .work = call_.plan.samples,
          .stores_output_once = true};
}

bool SampleOperation::SharesLaunchWith(const Job& other) const {
  const auto* sample = dynamic_cast<const SampleOperation*>(&other);
  return sample != nullptr && sample->call_.plan.key == call_.plan.key;
}

void SampleOperation::RunOnCpu(absl::Span<const JobMemory> batch) const {
  cpu::Sample(TasksOf<SampleOperation>(batch));
}

#ifdef GRIDSNIP_HAS_CUDA
absl::Status SampleOperation::EnqueueOnCuda(absl::Span<const JobMemory> batch,
                                            cuda::UploadTables upload, cudaStream_t stream) const {
  return cuda::Sample(TasksOf<SampleOperation>(batch), upload, stream);
}
#endif

}  // namespace gridsnip::server

#include "gridsnip/server/operations/sample_backward.h"

#include <utility>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/server/memory/buffer_pool.h"
#include "gridsnip/server/operations/kernel_limits.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/status.h"
#endif

namespace gridsnip::server {
namespace {

absl::StatusOr<std::vector<Shape>> SourceShapes(const SampleRequest& forward) {
  if (forward.sources.empty()) return Invalid("there is no source; expected at least one");
  std::vector<Shape> shapes;
  shapes.reserve(forward.sources.size());
  for (const Source& source : forward.sources) {
    const auto* pixels = std::get_if<Tensor>(&source.content);
    if (pixels == nullptr || !IsFloating(pixels->type)) {
      return Invalid("sources[", shapes.size(), "] is ",
                     pixels == nullptr ? "an encoded image" : Name(pixels->type),
                     "; a gradient needs a tensor of a floating type");
    }
    shapes.push_back(pixels->shape);
  }
  return shapes;
}

}  // namespace

absl::Status SampleBackwardOperation::Plan(SampleBackwardRequest request,
                                           const ServerLimits& limits) {
  Tensor& incoming = request.output_gradient;
  if (!IsFloating(incoming.type)) {
    return Invalid("output_gradient has type ", Name(incoming.type), "; expected a floating type");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(source_shapes_, SourceShapes(request.forward));
  regions_shape_ = request.forward.regions.shape;
  // The kernels read the gradient as they would write the output. An integer output has none, which
  // is for the plan to say.
  std::optional<ElementType>& output_type = request.forward.options.output_type;
  if (!output_type || IsFloating(*output_type)) output_type = incoming.type;

  GRIDSNIP_ASSIGN_OR_RETURN(call_,
                            SampleCall::Plan(std::move(request.forward), limits,
                                             /*reads_pixels=*/request.options.regions, staging()));
  GRIDSNIP_ASSIGN_OR_RETURN(plan_, PlanGradient(call_.plan, request.options, KernelLimits(limits)));
  if (incoming.shape != call_.plan.output_shape) {
    return Invalid("output_gradient has shape ", ShapeText(incoming.shape), "; expected ",
                   ShapeText(call_.plan.output_shape), ", that of the output");
  }
  output_gradient_ = staging().Add(std::move(incoming));
  return absl::OkStatus();
}

SampleBackwardReply SampleBackwardOperation::MakeReply(Results& results) const {
  const ElementType type = call_.plan.key.source_type;
  SampleBackwardReply reply{.degenerate = call_.plan.degenerate};
  if (plan_.options.sources) {
    int64_t offset = 0;
    for (const Shape& shape : source_shapes_) {
      reply.source_gradients.push_back(results.Part(type, shape, offset));
      offset += *ByteSize("a source", type, shape);
    }
  }
  if (plan_.options.regions) {
    reply.region_gradient =
        results.Part(CoordinateType(type), regions_shape_, RegionGradientOffset());
  }
  return reply;
}

GradientTask SampleBackwardOperation::Task(const JobMemory& memory) const {
  auto* incoming = const_cast<std::byte*>(memory.At(output_gradient_));
  return {.forward = call_.Task(memory, incoming),
          .plan = &plan_,
          .source_gradients = memory.output,
          .region_gradient = memory.output + RegionGradientOffset(),
          .workspace = memory.workspace};
}

int64_t SampleBackwardOperation::RegionGradientOffset() const {
  if (plan_.source_offsets.empty()) return 0;
  return RoundUp(plan_.source_offsets.back(), BufferPool::kAlignment);
}

Job::Sizes SampleBackwardOperation::sizes() const {
  return {.input_bytes = staging().bytes(),
          .output_bytes = RegionGradientOffset() + plan_.region_bytes,
          .cpu_workspace_bytes = plan_.cpu_workspace_bytes,
          .cuda_workspace_bytes = plan_.cuda_workspace_bytes,
          .work = call_.plan.samples};
}

bool SampleBackwardOperation::SharesLaunchWith(const Job& other) const {
  const auto* backward = dynamic_cast<const SampleBackwardOperation*>(&other);
  return backward != nullptr && backward->call_.plan.key == call_.plan.key;
}

void SampleBackwardOperation::RunOnCpu(absl::Span<const JobMemory> batch) const {
  cpu::SampleBackward(TasksOf<SampleBackwardOperation>(batch));
}

#ifdef GRIDSNIP_HAS_CUDA
absl::Status SampleBackwardOperation::EnqueueOnCuda(absl::Span<const JobMemory> batch,
                                                    cuda::UploadTables upload,
                                                    cudaStream_t stream) const {
  // The whole output is copied to a shared buffer, so the gap between the gradients would show
  // what another caller left in the GPU's memory.
  for (const JobMemory& one : batch) {
    const auto& job = static_cast<const SampleBackwardOperation&>(*one.job);
    if (job.plan_.source_offsets.empty()) continue;
    const int64_t end = job.plan_.source_offsets.back();
    if (const int64_t gap = job.RegionGradientOffset() - end; gap > 0) {
      GRIDSNIP_RETURN_IF_ERROR(
          cuda::ToStatus(cudaMemsetAsync(one.output + end, 0, gap, stream), "clear a gap"));
    }
  }
  return cuda::SampleBackward(TasksOf<SampleBackwardOperation>(batch), upload, stream);
}
#endif

}  // namespace gridsnip::server

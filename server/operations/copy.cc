#include "gridsnip/server/operations/copy.h"

#include <cstring>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/operations/kernel_limits.h"
#include "gridsnip/server/operations/sources.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/status.h"
#endif

namespace gridsnip::server {

absl::Status CopyOperation::Plan(CopyRequest request, const ServerLimits& limits) {
  if (auto* image = std::get_if<EncodedImage>(&request.content)) {
    GRIDSNIP_ASSIGN_OR_RETURN(const codecs::ImageHeader header,
                              ReadHeader(image->file, request.image_options, limits));
    type_ = header.type;
    shape_ = {header.height, header.width, header.channels};
    input_ =
        staging().AddImage(std::move(image->file), header, request.image_options, std::nullopt);
  } else {
    auto& tensor = std::get<Tensor>(request.content);
    type_ = tensor.type;
    shape_ = tensor.shape;
    input_ = staging().Add(std::move(tensor));
  }
  GRIDSNIP_ASSIGN_OR_RETURN(bytes_, ByteSize("tensor", type_, shape_));
  return CheckReplySize("the copy", bytes_, KernelLimits(limits));
}

Job::Sizes CopyOperation::sizes() const {
  return {.input_bytes = staging().bytes(), .output_bytes = bytes_};
}

void CopyOperation::RunOnCpu(absl::Span<const JobMemory> batch) const {
  for (const JobMemory& one : batch) {
    const auto& job = static_cast<const CopyOperation&>(*one.job);
    std::memcpy(one.output, one.At(job.input_), job.bytes_);
  }
}

#ifdef GRIDSNIP_HAS_CUDA
absl::Status CopyOperation::EnqueueOnCuda(absl::Span<const JobMemory> batch,
                                          cuda::UploadTables /*upload*/,
                                          cudaStream_t stream) const {
  for (const JobMemory& one : batch) {
    const auto& job = static_cast<const CopyOperation&>(*one.job);
    if (job.bytes_ == 0) continue;
    GRIDSNIP_RETURN_IF_ERROR(
        cuda::ToStatus(cudaMemcpyAsync(one.output, one.At(job.input_), job.bytes_,
                                       cudaMemcpyDeviceToDevice, stream),
                       "copy a tensor"));
  }
  return absl::OkStatus();
}
#endif

}  // namespace gridsnip::server

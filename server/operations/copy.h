#pragma once

#include <cstdint>

#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"

namespace gridsnip::server {

// Its output is its input, so that uploading and fetching take the way of any other request.
class CopyOperation : public Operation {
 public:
  absl::Status Plan(CopyRequest request, const ServerLimits& limits);
  [[nodiscard]] CopyReply MakeReply(Results& results) const {
    return {results.Part(type_, shape_)};
  }

  int64_t BookkeepingBytes() const override { return 0; }
  Sizes sizes() const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  ElementType type_ = ElementType::kUint8;
  Shape shape_;
  int64_t bytes_ = 0;
  Input input_;
};

}  // namespace gridsnip::server

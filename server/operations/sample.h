#pragma once

#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"
#include "gridsnip/server/operations/sample_call.h"

namespace gridsnip::server {

class SampleOperation : public Operation {
 public:
  absl::Status Plan(SampleRequest request, const ServerLimits& limits);
  [[nodiscard]] SampleReply MakeReply(Results& results) const;
  [[nodiscard]] SampleTask Task(const JobMemory& memory) const {
    return call_.Task(memory, memory.output);
  }

  int64_t BookkeepingBytes() const override { return call_.BookkeepingBytes(); }
  Sizes sizes() const override;
  bool SharesLaunchWith(const Job& other) const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  SampleCall call_;
};

}  // namespace gridsnip::server

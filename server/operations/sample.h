#pragma once

#include <vector>

#include "absl/strings/cord.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"
#include "gridsnip/server/operations/sample_call.h"

namespace gridsnip::server {

class SampleOperation : public Operation {
 public:
  absl::Status Plan(SampleRequest request, const ServerLimits& limits);
  [[nodiscard]] SampleReply MakeReply(absl::Cord output) const;

  int64_t BookkeepingBytes() const override { return call_.BookkeepingBytes(); }
  Sizes sizes() const override;
  bool SharesLaunchWith(const Job& other) const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  static std::vector<SampleTask> Tasks(absl::Span<const JobMemory> batch);

  SampleCall call_;
};

}  // namespace gridsnip::server

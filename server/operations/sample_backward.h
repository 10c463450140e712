#pragma once

#include <cstdint>
#include <vector>

#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"
#include "gridsnip/server/operations/sample_call.h"

namespace gridsnip::server {

// Its output holds the gradients of the sources, back to back, and then that of the regions.
class SampleBackwardOperation : public Operation {
 public:
  absl::Status Plan(SampleBackwardRequest request, const ServerLimits& limits);
  [[nodiscard]] SampleBackwardReply MakeReply(Results& results) const;
  [[nodiscard]] GradientTask Task(const JobMemory& memory) const;

  int64_t BookkeepingBytes() const override { return call_.BookkeepingBytes(); }
  Results::Needs ResultNeeds() const override { return {.parts = std::ssize(source_shapes_) + 1}; }
  Sizes sizes() const override;
  bool SharesLaunchWith(const Job& other) const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  [[nodiscard]] int64_t RegionGradientOffset() const;

  SampleCall call_;
  GradientPlan plan_;
  std::vector<Shape> source_shapes_;
  Shape regions_shape_;
  Input output_gradient_;
};

}  // namespace gridsnip::server

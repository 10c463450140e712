#pragma once

#include <cstdint>

#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"
#include "gridsnip/server/operations/voxel_call.h"

namespace gridsnip::server {

class BuildRulebookOperation : public Operation {
 public:
  static constexpr bool kPlansQuickly = false;

  absl::Status Plan(const BuildRulebookRequest& request, const ServerLimits& limits);
  [[nodiscard]] BuildRulebookReply MakeReply(Results& results) const;
  [[nodiscard]] RulebookTask Task(const JobMemory& memory) const {
    return call_.Task(memory, memory.output, memory.workspace);
  }

  int64_t BookkeepingBytes() const override;
  Results::Needs ResultNeeds() const override {
    return {.adopted_bytes = call_.CoordinatesBytes()};
  }
  Sizes sizes() const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  VoxelCall call_;
};

}  // namespace gridsnip::server

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "gridsnip/kernels/ragged_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"

namespace gridsnip::server {

class RaggedToDenseOperation : public Operation {
 public:
  absl::Status Plan(RaggedToDenseRequest request, const ServerLimits& limits);
  [[nodiscard]] RaggedToDenseReply MakeReply(Results& results) const;
  [[nodiscard]] RaggedTask Task(const JobMemory& memory) const;

  int64_t BookkeepingBytes() const override;
  Sizes sizes() const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  // Checks them, and keeps the rows' lengths.
  absl::Status StageSplits(const Tensor& row_splits, std::byte* to);
  [[nodiscard]] int64_t LengthsBytes() const { return plan_.rows * int64_t{sizeof(int64_t)}; }

  RaggedPlan plan_;
  Tensor lengths_;
  Input values_;
  Input splits_;
  std::optional<Input> default_;
};

}  // namespace gridsnip::server

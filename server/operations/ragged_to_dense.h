#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/cord.h"
#include "gridsnip/kernels/ragged_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"

namespace gridsnip::server {

class RaggedToDenseOperation : public Operation {
 public:
  absl::Status Plan(RaggedToDenseRequest request, const ServerLimits& limits);
  [[nodiscard]] RaggedToDenseReply MakeReply(const absl::Cord& output) const;
  [[nodiscard]] RaggedTask Task(const JobMemory& memory) const;

  int64_t BookkeepingBytes() const override;
  Sizes sizes() const override;
  bool SharesLaunchWith(const Job& other) const override;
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
  // In the staged input.
  int64_t values_offset_ = 0;
  int64_t splits_offset_ = 0;
  std::optional<int64_t> default_offset_;
};

}  // namespace gridsnip::server

#include "gridsnip/server/operations/ragged_to_dense.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/ragged.h"
#include "gridsnip/server/operations/kernel_limits.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/ragged.h"
#endif

namespace gridsnip::server {

absl::Status RaggedToDenseOperation::Plan(RaggedToDenseRequest request,
                                          const ServerLimits& limits) {
  RaggedSpec spec{.type = request.values.type,
                  .values_shape = request.values.shape,
                  .splits_shape = request.row_splits.shape,
                  .columns = request.columns};
  if (request.default_value) {
    if (request.default_value->type != spec.type) {
      return Invalid("default_value has type ", Name(request.default_value->type), "; expected ",
                     Name(spec.type), ", that of the values");
    }
    spec.default_shape = request.default_value->shape;
    default_ = staging().Add(*std::move(request.default_value));
  }
  GRIDSNIP_ASSIGN_OR_RETURN(plan_, PlanRagged(spec, KernelLimits(limits)));
  GRIDSNIP_RETURN_IF_ERROR(CheckReplySize(
      "the output and the lengths", plan_.output_bytes + LengthsBytes(), KernelLimits(limits)));
  values_ = staging().Add(std::move(request.values));
  const int64_t given_bytes = request.row_splits.bytes.size();
  splits_ = staging().AddPiece(LengthsBytes() + int64_t{sizeof(int64_t)}, given_bytes,
                               [this, splits = std::move(request.row_splits)](std::byte* to) {
                                 return StageSplits(splits, to);
                               });
  return absl::OkStatus();
}

absl::Status RaggedToDenseOperation::StageSplits(const Tensor& row_splits, std::byte* to) {
  std::vector<int64_t> values = row_splits.Values<int64_t>();
  GRIDSNIP_RETURN_IF_ERROR(CheckRowSplits(plan_, values));
  std::ranges::copy(values, reinterpret_cast<int64_t*>(to));
  for (int64_t row = 0; row < plan_.rows; ++row) {
    values[row] = std::min(values[row + 1] - values[row], plan_.columns);
  }
  values.pop_back();
  lengths_ = Tensor::Of({plan_.rows}, std::move(values));
  return absl::OkStatus();
}

RaggedToDenseReply RaggedToDenseOperation::MakeReply(Results& results) const {
  return {.output = results.Part(plan_.type, plan_.output_shape), .lengths = lengths_};
}

RaggedTask RaggedToDenseOperation::Task(const JobMemory& memory) const {
  return {.plan = &plan_,
          .values = memory.At(values_),
          .row_splits = reinterpret_cast<const int64_t*>(memory.At(splits_)),
          .default_value = default_ ? memory.At(*default_) : nullptr,
          .output = memory.output};
}

int64_t RaggedToDenseOperation::BookkeepingBytes() const { return LengthsBytes(); }

Job::Sizes RaggedToDenseOperation::sizes() const {
  return {.input_bytes = staging().bytes(),
          .output_bytes = plan_.output_bytes,
          .stores_output_once = true};
}

void RaggedToDenseOperation::RunOnCpu(absl::Span<const JobMemory> batch) const {
  cpu::RaggedToDense(TasksOf<RaggedToDenseOperation>(batch));
}

#ifdef GRIDSNIP_HAS_CUDA
absl::Status RaggedToDenseOperation::EnqueueOnCuda(absl::Span<const JobMemory> batch,
                                                   cuda::UploadTables upload,
                                                   cudaStream_t stream) const {
  return cuda::RaggedToDense(TasksOf<RaggedToDenseOperation>(batch), upload, stream);
}
#endif

}  // namespace gridsnip::server

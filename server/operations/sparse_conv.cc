#include "gridsnip/server/operations/sparse_conv.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/rulebook.h"
#include "gridsnip/kernels/cpu/sparse_conv.h"
#include "gridsnip/server/memory/buffer_pool.h"
#include "gridsnip/server/operations/int32.h"
#include "gridsnip/server/operations/kernel_limits.h"
#include "gridsnip/server/operations/located.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/rulebook.h"
#include "gridsnip/kernels/cuda/sparse_conv.h"
#endif

namespace gridsnip::server {
namespace {

// About how many take as long as one sample, for weighing a job.
constexpr int64_t kMultiplyAddsPerSample = 64;

absl::Status CheckType(std::string_view what, const Tensor& tensor, ElementType expected) {
  if (tensor.type == expected) return absl::OkStatus();
  return Invalid(what, " has type ", Name(tensor.type), "; expected ", Name(expected),
                 ", that of the features");
}

absl::StatusOr<Shape> KernelSize(const Shape& filters_shape, const VoxelSet& voxels) {
  const Shape& coordinates = voxels.coordinates.shape;
  const int64_t dimensions = std::ssize(filters_shape) - 2;
  if (dimensions < 2 || dimensions > 3 || coordinates.size() != 2 ||
      coordinates[1] != 1 + dimensions) {
    return Invalid("filters has shape ", ShapeText(filters_shape), " and coordinates ",
                   ShapeText(coordinates),
                   "; expected [k,k,Cin,Cout] and [N,3], or [k,k,k,Cin,Cout] and [N,4], with the "
                   "batch first");
  }
  Shape size(filters_shape.begin(), filters_shape.begin() + dimensions);
  const Shape& given = voxels.options.kernel_size;
  if (given.empty() || size == (given.size() == 1 ? Shape(dimensions, given[0]) : given))
    return size;
  return Invalid("kernel_size is ", ShapeText(given), "; expected ", ShapeText(size),
                 ", that of the filters");
}

absl::Status WriteNeighbours(const SparseConvPlan& plan, const Tensor& given,
                             const std::optional<Tensor>& counts, int32_t* to) {
  const std::string_view what = counts ? "pairs" : "neighbours";
  if (!plan.NeedsListing()) {
    GRIDSNIP_RETURN_IF_ERROR(CopyAsInt32(what, given, to));
    return CheckNeighbours(plan, to);
  }
  GRIDSNIP_ASSIGN_OR_RETURN(const std::vector<int32_t> rules, Int32Values(what, given));
  std::vector<int32_t> used;
  if (counts) {
    GRIDSNIP_ASSIGN_OR_RETURN(used, Int32Values("counts", *counts));
  }
  return ListNeighbours(plan, {rules.data(), used.data()}, to);
}

}  // namespace

absl::Status SparseConvOperation::Plan(SparseConvRequest request, const ServerLimits& limits) {
  SparseConvSpec spec{.type = request.features.type,
                      .features_shape = request.features.shape,
                      .filters_shape = request.filters.shape,
                      .relu = request.relu,
                      .outputs = request.outputs,
                      .inverse = request.inverse,
                      .submanifold = request.submanifold};
  GRIDSNIP_RETURN_IF_ERROR(CheckType("filters", request.filters, spec.type));
  filters_shape_ = spec.filters_shape;
  features_ = staging().Add(std::move(request.features));
  filters_ = staging().Add(std::move(request.filters));
  if (request.bias) {
    GRIDSNIP_RETURN_IF_ERROR(CheckType("bias", *request.bias, spec.type));
    spec.bias_shape = request.bias->shape;
    bias_ = staging().Add(*std::move(request.bias));
  }
  return std::visit(
      [&](auto& rulebook) {
        return PlanWith(std::move(rulebook), std::move(spec), KernelLimits(limits));
      },
      request.rulebook);
}

absl::Status SparseConvOperation::PlanWith(VoxelSet voxels, SparseConvSpec spec,
                                           const WorkLimits& limits) {
  if (spec.inverse) {
    return Invalid(
        "inverse is set with voxels; expected the neighbours that BuildRulebook gives for "
        "the convolution to be inverted, and its number of inputs as outputs");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(voxels.options.kernel_size, KernelSize(spec.filters_shape, voxels));
  const int64_t inputs = voxels.coordinates.shape[0];
  if (spec.features_shape.empty() || spec.features_shape[0] != inputs) {
    return Invalid("features has shape ", ShapeText(spec.features_shape), "; expected [", inputs,
                   ",Cin], a row for each of the coordinates");
  }
  voxels.options.submanifold |= spec.submanifold;
  GRIDSNIP_ASSIGN_OR_RETURN(voxels_, VoxelCall::Plan(voxels, limits, staging()));
  spec.rulebook_shape = voxels_->NeighboursShape();
  GRIDSNIP_ASSIGN_OR_RETURN(plan_, PlanSparseConv(spec, limits));
  return voxels_->CheckReply(plan_.output_bytes, limits);
}

absl::Status SparseConvOperation::PlanWith(NeighbourTable table, SparseConvSpec spec,
                                           const WorkLimits& limits) {
  spec.rulebook_shape = table.neighbours.shape;
  GRIDSNIP_ASSIGN_OR_RETURN(plan_, PlanSparseConv(spec, limits));
  if (table.neighbours.place == nullptr) {
    StageRulebook(std::move(table.neighbours), std::nullopt);
    return absl::OkStatus();
  }
  // The server built it, so its values need no look.
  const int64_t inputs = Located::Of(table.neighbours).rulebook_inputs.value_or(INT64_MAX);
  if (inputs != plan_.inputs) {
    return Invalid("features has ", plan_.inputs, " rows; expected ", inputs,
                   ", the voxels for which the neighbours were built");
  }
  neighbours_ = staging().Add(std::move(table.neighbours));
  return absl::OkStatus();
}

absl::Status SparseConvOperation::PlanWith(IndexPairs listed, SparseConvSpec spec,
                                           const WorkLimits& limits) {
  spec.rulebook_shape = listed.pairs.shape;
  spec.counts_shape = listed.counts.shape;
  GRIDSNIP_ASSIGN_OR_RETURN(plan_, PlanSparseConv(spec, limits));
  StageRulebook(std::move(listed.pairs), std::move(listed.counts));
  return absl::OkStatus();
}

void SparseConvOperation::StageRulebook(Tensor given, std::optional<Tensor> counts) {
  const bool is_ready = !plan_.NeedsListing() && given.type == ElementType::kInt32;
  const int64_t copies =
      is_ready ? 0 : 2 * (given.bytes.size() + (counts ? counts->bytes.size() : 0));
  neighbours_ = staging().AddPiece(
      plan_.neighbours_bytes, copies,
      [this, given = std::move(given), counts = std::move(counts)](std::byte* to) {
        return WriteNeighbours(plan_, given, counts, reinterpret_cast<int32_t*>(to));
      });
}

SparseConvReply SparseConvOperation::MakeReply(Results& results) const {
  SparseConvReply reply{.output = results.Part(plan_.type, plan_.output_shape)};
  if (voxels_) reply.output_voxels = voxels_->Reply(results);
  return reply;
}

SparseConvTask SparseConvOperation::Task(const JobMemory& memory) const {
  const std::byte* neighbours = voxels_ ? memory.workspace : memory.At(neighbours_);
  return {.plan = &plan_,
          .features = memory.At(features_),
          .filters = memory.At(filters_),
          .bias = bias_ ? memory.At(*bias_) : nullptr,
          .neighbours = reinterpret_cast<const int32_t*>(neighbours),
          .output = memory.output,
          .workspace = memory.workspace + BuiltRulebookBytes()};
}

std::vector<RulebookTask> SparseConvOperation::RulebookTasks(absl::Span<const JobMemory> batch) {
  std::vector<RulebookTask> tasks;
  for (const JobMemory& one : batch) {
    const auto& job = static_cast<const SparseConvOperation&>(*one.job);
    if (!job.voxels_) continue;
    tasks.push_back(
        job.voxels_->Task(one, one.workspace, one.workspace + job.BuiltRulebookBytes()));
  }
  return tasks;
}

int64_t SparseConvOperation::BuiltRulebookBytes() const {
  return voxels_ ? RoundUp(plan_.neighbours_bytes, BufferPool::kAlignment) : 0;
}

int64_t SparseConvOperation::BookkeepingBytes() const {
  return voxels_ ? voxels_->CoordinatesBytes() : 0;
}

Results::Needs SparseConvOperation::ResultNeeds() const {
  if (!voxels_) return {};
  return {.adopted_bytes = voxels_->CoordinatesBytes()};
}

Job::Sizes SparseConvOperation::sizes() const {
  const int64_t table_bytes = voxels_ ? voxels_->plan.workspace_bytes() : 0;
  return {
      .input_bytes = staging().bytes(),
      .output_bytes = plan_.output_bytes,
      .cpu_workspace_bytes =
          BuiltRulebookBytes() + std::max(table_bytes, plan_.cpu_workspace_bytes),
      .cuda_workspace_bytes = BuiltRulebookBytes() + table_bytes,
      .work = plan_.multiply_adds / kMultiplyAddsPerSample + (voxels_ ? voxels_->Lookups() : 0)};
}

bool SparseConvOperation::SharesLaunchWith(const Job& other) const {
  const auto* conv = dynamic_cast<const SparseConvOperation*>(&other);
  return conv != nullptr && conv->plan_.type == plan_.type &&
         conv->filters_shape_ == filters_shape_;
}

void SparseConvOperation::RunOnCpu(absl::Span<const JobMemory> batch) const {
  if (const auto tasks = RulebookTasks(batch); !tasks.empty()) cpu::FindNeighbours(tasks);
  cpu::SparseConv(TasksOf<SparseConvOperation>(batch));
}

#ifdef GRIDSNIP_HAS_CUDA
absl::Status SparseConvOperation::EnqueueOnCuda(absl::Span<const JobMemory> batch,
                                                cuda::UploadTables upload,
                                                cudaStream_t stream) const {
  if (const auto tasks = RulebookTasks(batch); !tasks.empty()) {
    GRIDSNIP_RETURN_IF_ERROR(cuda::FindNeighbours(tasks, upload, stream));
  }
  return cuda::SparseConv(TasksOf<SparseConvOperation>(batch), upload, stream);
}
#endif

}  // namespace gridsnip::server

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/cord.h"
#include "gridsnip/kernels/sparse_conv_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"
#include "gridsnip/server/operations/voxel_call.h"

namespace gridsnip::server {

// Given voxels, it first builds their rulebook at the start of its workspace. The rest of that
// serves the two steps in turn.
class SparseConvOperation : public Operation {
 public:
  static constexpr bool kPlansQuickly = false;

  absl::Status Plan(SparseConvRequest request, const ServerLimits& limits);
  [[nodiscard]] SparseConvReply MakeReply(const absl::Cord& output) const;
  [[nodiscard]] SparseConvTask Task(const JobMemory& memory) const;

  int64_t BookkeepingBytes() const override;
  Sizes sizes() const override;
  bool SharesLaunchWith(const Job& other) const override;
  void RunOnCpu(absl::Span<const JobMemory> batch) const override;
#ifdef GRIDSNIP_HAS_CUDA
  absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                             cudaStream_t stream) const override;
#endif

 private:
  // For the jobs that were given voxels.
  static std::vector<RulebookTask> RulebookTasks(absl::Span<const JobMemory> batch);

  // Each completes `spec` from one form of rulebook, plans it and stages that rulebook.
  absl::Status PlanWith(VoxelSet voxels, SparseConvSpec spec, const WorkLimits& limits);
  absl::Status PlanWith(NeighbourTable table, SparseConvSpec spec, const WorkLimits& limits);
  absl::Status PlanWith(IndexPairs listed, SparseConvSpec spec, const WorkLimits& limits);

  void StageRulebook(Tensor given, std::optional<Tensor> counts);
  [[nodiscard]] int64_t BuiltRulebookBytes() const;

  SparseConvPlan plan_;
  Shape filters_shape_;
  std::optional<VoxelCall> voxels_;
  // In the staged input.
  int64_t features_offset_ = 0;
  int64_t filters_offset_ = 0;
  std::optional<int64_t> bias_offset_;
  int64_t neighbours_offset_ = 0;
};

}  // namespace gridsnip::server

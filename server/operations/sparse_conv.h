#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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
  [[nodiscard]] SparseConvReply MakeReply(Results& results) const;
  [[nodiscard]] SparseConvTask Task(const JobMemory& memory) const;

  int64_t BookkeepingBytes() const override;
  Results::Needs ResultNeeds() const override;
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
  Input features_;
  Input filters_;
  std::optional<Input> bias_;
  Input neighbours_;
};

}  // namespace gridsnip::server

#pragma once

#include <vector>

#include "gridsnip/kernels/rulebook_plan.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/voxel_call.h"

namespace gridsnip::testing {

// The calls share one launch, and these throw if one cannot be planned. A bad value gives a result
// with an error: from the host's checks on the CPU, and from the kernel, which still runs, on CUDA.
class VoxelBackendTest : public BackendTest {
 protected:
  std::vector<BuiltRulebook> BuildTogether(const std::vector<VoxelCall>& calls);
  BuiltRulebook Build(const VoxelCall& call) { return BuildTogether({call})[0]; }

  // Calls with equal filters share their memory.
  std::vector<SparseResult> ConvolveTogether(const std::vector<SparseCall>& calls);
  SparseResult Convolve(const SparseCall& call) { return ConvolveTogether({call})[0]; }

 private:
  void FindOutputs(RulebookTask& task);
  absl::Status FindNeighbours(const SparseCall& call, SparseConvTask& task);
  int32_t* GuardedIndices(int64_t bytes) { return reinterpret_cast<int32_t*>(Guarded(bytes)); }
};

}  // namespace gridsnip::testing

// Validation and sizing for building a rulebook from int32 coordinates [N,1+D].
//
// It takes two steps, since the size of the second depends on the first: `OutputVoxels`, which a
// submanifold convolution skips, and then `FindNeighbours`.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/core/voxel_options.h"
#include "gridsnip/kernels/limits.h"
#include "gridsnip/kernels/tables.h"
#include "gridsnip/kernels/voxels.h"

namespace gridsnip {

struct RulebookPlan {
  // No sum or product of its 32-bit terms in voxels.h overflows.
  VoxelWindow window;
  bool submanifold = false;
  int32_t inputs = 0;
  int32_t taps = 0;
  // The most outputs that one input can feed.
  int32_t reach = 0;
  // D values, as a dense convolution would give. Empty when the options have no spatial shape.
  Shape output_spatial_shape;
  // Of the hash table in the workspace: a power of two, and at least four times the inputs.
  int64_t slots = 0;
  uint64_t seed = 0;

  [[nodiscard]] int64_t workspace_bytes() const { return slots * int64_t{sizeof(uint64_t)}; }
  [[nodiscard]] int64_t NeighboursBytes(int64_t outputs) const {
    return outputs * taps * int64_t{sizeof(int32_t)};
  }
};

absl::StatusOr<RulebookPlan> PlanRulebook(const Shape& coordinates_shape,
                                          const VoxelOptions& options,
                                          const WorkLimits& limits = {});

// For host memory. INVALID_ARGUMENT names a voxel that is outside, or two that are the same.
absl::Status CheckVoxels(const RulebookPlan& plan, const int32_t* coordinates);

// Every pointer is on the device that runs the task, and is aligned for its type.
struct RulebookTask {
  const RulebookPlan* plan = nullptr;
  // On the CPU these have passed `CheckVoxels`. A GPU checks them as it goes.
  const int32_t* inputs = nullptr;
  // What `OutputVoxels` gave, or the inputs again for a submanifold convolution.
  const int32_t* outputs = nullptr;
  int32_t output_count = 0;
  // [taps,output_count], all of which is written.
  int32_t* neighbours = nullptr;
  // `plan->workspace_bytes()` bytes that are aligned to 16 and may hold anything.
  void* workspace = nullptr;
  // Where a GPU reports a bad voxel, which then feeds nothing.
  Fault* fault = nullptr;
};

}  // namespace gridsnip

#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/kernels/rulebook_plan.h"

namespace gridsnip::cpu {

// The sorted coordinates [M,1+D] of a regular convolution's outputs. `inputs` have passed
// `CheckVoxels`. Stops with RESOURCE_EXHAUSTED as soon as the rulebook would pass the limits.
absl::StatusOr<std::vector<int32_t>> OutputVoxels(const RulebookPlan& plan, const int32_t* inputs,
                                                  const WorkLimits& limits = {},
                                                  ParallelFor parallel_for = TbbParallelFor);

// Runs the tasks together, and blocks until they are done.
void FindNeighbours(absl::Span<const RulebookTask> tasks,
                    ParallelFor parallel_for = TbbParallelFor);

}  // namespace gridsnip::cpu

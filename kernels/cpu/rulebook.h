#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/kernels/rulebook_plan.h"

namespace gridsnip::cpu {

// Is told the most bytes that a step is about to hold, and may refuse.
using Reserve = absl::FunctionRef<absl::Status(int64_t)>;
inline absl::Status AnyAmount(int64_t /*bytes*/) { return absl::OkStatus(); }

// The sorted coordinates [M,1+D] of a regular convolution's outputs. `inputs` have passed
// `CheckVoxels`. Stops with RESOURCE_EXHAUSTED as soon as the rulebook would pass the limits.
absl::StatusOr<std::vector<int32_t>> OutputVoxels(const RulebookPlan& plan, const int32_t* inputs,
                                                  const WorkLimits& limits = {},
                                                  ParallelFor parallel_for = TbbParallelFor,
                                                  Reserve reserve = AnyAmount);

// Runs the tasks together, and blocks until they are done.
void FindNeighbours(absl::Span<const RulebookTask> tasks,
                    ParallelFor parallel_for = TbbParallelFor);

}  // namespace gridsnip::cpu

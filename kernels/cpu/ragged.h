#pragma once

#include "absl/types/span.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/kernels/ragged_plan.h"

namespace gridsnip::cpu {

// Runs tasks of any types as one parallel loop, and blocks until they are done.
void RaggedToDense(absl::Span<const RaggedTask> tasks, ParallelFor parallel_for = TbbParallelFor);

}  // namespace gridsnip::cpu

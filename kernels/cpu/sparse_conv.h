#pragma once

#include "absl/types/span.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/kernels/sparse_conv_plan.h"

namespace gridsnip::cpu {

// Runs tasks of one element type together, and blocks until they are done.
void SparseConv(absl::Span<const SparseConvTask> tasks, ParallelFor parallel_for = TbbParallelFor);

}  // namespace gridsnip::cpu

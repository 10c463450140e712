#pragma once

#include <string_view>

#include "absl/types/span.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/kernels/sample_task.h"

namespace gridsnip::cpu {

// Runs tasks that share a KernelKey as one parallel loop, and blocks until they are done.
void Sample(absl::Span<const SampleTask> tasks, ParallelFor parallel_for = TbbParallelFor);

// The same for their gradients, which on the CPU always have the same bits.
void SampleBackward(absl::Span<const GradientTask> tasks,
                    ParallelFor parallel_for = TbbParallelFor);

// The instruction set in use, such as "AVX2".
std::string_view SimdTarget();

}  // namespace gridsnip::cpu

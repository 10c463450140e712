// Available when GRIDSNIP_HAS_CUDA is defined.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/cuda/upload.h"
#include "gridsnip/kernels/rulebook_plan.h"

namespace gridsnip::cuda {

// Gives device memory that is aligned to 256, and lasts until the work now on the stream, and that
// of the call which asked for it, is done.
using Allocate = absl::FunctionRef<void*(int64_t bytes)>;

// Writes the sorted coordinates [M,1+D] of a regular convolution's outputs into memory from
// `result`, which is called once, and returns M. Waits for the stream, to learn M. Inputs that are
// outside feed nothing here; `FindNeighbours` reports them.
absl::StatusOr<int32_t> OutputVoxels(const RulebookPlan& plan, const int32_t* inputs,
                                     Allocate scratch, Allocate result, cudaStream_t stream);

// Enqueues the tasks together on the current device. A single task uploads nothing.
absl::Status FindNeighbours(absl::Span<const RulebookTask> tasks, UploadTables upload,
                            cudaStream_t stream);

}  // namespace gridsnip::cuda

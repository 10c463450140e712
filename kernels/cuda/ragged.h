// Available when GRIDSNIP_HAS_CUDA is defined.
#pragma once

#include <cuda_runtime_api.h>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/cuda/upload.h"
#include "gridsnip/kernels/ragged_plan.h"

namespace gridsnip::cuda {

// Enqueues tasks of any types as one launch on the current device. A single task uploads nothing.
absl::Status RaggedToDense(absl::Span<const RaggedTask> tasks, UploadTables upload,
                           cudaStream_t stream);

}  // namespace gridsnip::cuda

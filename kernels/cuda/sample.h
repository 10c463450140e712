// Available when GRIDSNIP_HAS_CUDA is defined.
#pragma once

#include <cuda_runtime_api.h>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/cuda/upload.h"
#include "gridsnip/kernels/sample_task.h"

namespace gridsnip::cuda {

// Enqueues tasks that share a KernelKey as one launch on the current device. Neither allocates
// device memory nor waits.
absl::Status Sample(absl::Span<const SampleTask> tasks, UploadTables upload, cudaStream_t stream);

// The same for their gradients. `upload` is called at most once here too.
absl::Status SampleBackward(absl::Span<const GradientTask> tasks, UploadTables upload,
                            cudaStream_t stream);

}  // namespace gridsnip::cuda

// Available when GRIDSNIP_HAS_CUDA is defined.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/sample_task.h"

namespace gridsnip::cuda {

// Puts a launch's tables into device memory aligned to 16, ordered before the launch and kept until
// it ends, and returns that address. `tables` is gone after the call. Small tables travel in the
// kernel's arguments and need no upload.
using UploadTables =
    absl::FunctionRef<absl::StatusOr<const void*>(absl::Span<const std::byte> tables)>;

// Enqueues tasks that share a KernelKey as one launch on the current device. Neither allocates
// device memory nor waits.
absl::Status Sample(absl::Span<const SampleTask> tasks, UploadTables upload, cudaStream_t stream);

// The same for their gradients. `upload` is called at most once here too.
absl::Status SampleBackward(absl::Span<const GradientTask> tasks, UploadTables upload,
                            cudaStream_t stream);

}  // namespace gridsnip::cuda

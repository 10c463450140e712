// Available when GRIDSNIP_HAS_CUDA is defined.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/cuda/upload.h"
#include "gridsnip/kernels/sparse_conv_plan.h"

namespace gridsnip::cuda {

// Whether two tasks run the same compiled kernel. They do when their filters have one type and
// shape.
bool ShareKernel(const SparseConvPlan& a, const SparseConvPlan& b);

// Enqueues tasks that share a kernel as one launch on the current device. A single task uploads
// nothing.
absl::Status SparseConv(absl::Span<const SparseConvTask> tasks, UploadTables upload,
                        cudaStream_t stream);

// As the host's function, for device memory. A bad pair is reported and left out.
absl::Status ListNeighbours(const SparseConvPlan& plan, GivenRulebook given, int32_t* neighbours,
                            Fault* fault, cudaStream_t stream);

}  // namespace gridsnip::cuda

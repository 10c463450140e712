// Available when GRIDSNIP_HAS_CUDA is defined.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip::cuda {

// `CountsToIndices` for spans of device memory. Bad counts are reported to `fault`, and make every
// index -1.
absl::Status CountsToIndices(absl::Span<const int64_t> counts, absl::Span<int64_t> indices,
                             Fault* fault, cudaStream_t stream);

}  // namespace gridsnip::cuda

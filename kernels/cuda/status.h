#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace gridsnip::cuda {

// RESOURCE_EXHAUSTED when memory ran out, INTERNAL for any other error.
inline absl::Status ToStatus(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat("CUDA failed to ", action, ": ", cudaGetErrorString(error))};
}

}  // namespace gridsnip::cuda

#pragma once

#include "gridsnip/kernels/limits.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::server {

inline WorkLimits KernelLimits(const ServerLimits& limits) {
  return {.max_regions = limits.max_regions,
          .max_samples = limits.max_samples,
          .max_multiply_adds = limits.max_multiply_adds,
          .max_output_bytes = limits.max_reply_bytes};
}

}  // namespace gridsnip::server

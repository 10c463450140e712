#pragma once

#include <cstdint>
#include <string>

#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::server {

// One for each flag; main.cc describes them.
struct ServerOptions {
  std::string listen{kDefaultAddress};
  std::string device = "auto";
  ServerLimits limits = {.max_request_bytes = int64_t{1} << 29,
                         .max_reply_bytes = WorkLimits().max_output_bytes,
                         .max_sources = 1'000'000,
                         .max_regions = WorkLimits().max_regions,
                         .max_samples = WorkLimits().max_samples,
                         .max_multiply_adds = WorkLimits().max_multiply_adds,
                         .max_decoded_pixels = int64_t{1} << 28,
                         .memory_bytes = int64_t{1} << 32};
  int64_t unsized_reads = 4;
  int64_t transfer_seconds = 60;
};

}  // namespace gridsnip::server

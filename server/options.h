#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/engine/jpeg_decoder.h"

namespace gridsnip::server {

// One for each flag; main.cc describes them.
struct ServerOptions {
  std::vector<std::string> listen = {std::string(kDefaultAddress)};
  std::string shared_memory_socket;
  std::string device = "auto";
  JpegBackend jpeg_decoder = JpegBackend::kAuto;
  ServerLimits limits = {.max_request_bytes = int64_t{1} << 29,
                         .max_reply_bytes = WorkLimits().max_output_bytes,
                         .max_sources = 1'000'000,
                         .max_regions = WorkLimits().max_regions,
                         .max_samples = WorkLimits().max_samples,
                         .max_multiply_adds = WorkLimits().max_multiply_adds,
                         .max_decoded_pixels = int64_t{1} << 28,
                         .memory_bytes = int64_t{1} << 32,
                         .resident_bytes = int64_t{1} << 31,
                         .resident_seconds = 600,
                         .shared_bytes = int64_t{1} << 31};
  int64_t max_batch = 4096;
  int64_t unsized_reads = 4;
  int64_t transfer_seconds = 60;
};

}  // namespace gridsnip::server

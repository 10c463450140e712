#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/engine/jpeg_decoder.h"

namespace gridsnip::server {

// PEM files. Each is empty unless given.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;
  bool operator==(const TlsFiles&) const = default;
};

// One for each flag; main.cc describes them.
struct ServerOptions {
  std::vector<std::string> listen = {std::string(kDefaultAddress)};
  std::string shared_memory_socket;
  std::string metrics_listen;
  TlsFiles tls;
  bool allow_plaintext = false;
  std::string device = "auto";
  JpegBackend jpeg_decoder = JpegBackend::kAuto;
  // The budgets are 0 unless given; budgets.h has their defaults.
  ServerLimits limits = {.max_request_bytes = int64_t{1} << 29,
                         .max_reply_bytes = WorkLimits().max_output_bytes,
                         .max_sources = 1'000'000,
                         .max_regions = WorkLimits().max_regions,
                         .max_samples = WorkLimits().max_samples,
                         .max_multiply_adds = WorkLimits().max_multiply_adds,
                         .max_decoded_pixels = int64_t{1} << 28,
                         .resident_seconds = 600};
  int64_t max_batch = 4096;
  // 0 unless given, and then chosen by the size of the budget.
  int64_t unsized_reads = 0;
  int64_t window_bytes = 256 << 10;
  int64_t transfer_seconds = 60;
  int64_t stall_seconds = 600;
  int64_t drain_seconds = 10;
};

}  // namespace gridsnip::server

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace gridsnip::load {

// The outcome of one run. docs/load.md defines each field, under the same name.
struct Measurement {
  std::string scenario;
  std::string transport;
  std::string inputs;
  std::string outputs;
  int64_t regions = 0;
  int clients = 0;
  int depth = 0;
  // 0 for a closed loop.
  double rate = 0;

  double seconds = 0;
  int64_t replies = 0;
  double requests_per_second = 0;
  int64_t errors = 0;
  int64_t unsent = 0;
  int64_t verified = 0;
  int64_t wrong = 0;
  int64_t differing = 0;
  absl::Status error;

  double mean_seconds = 0;
  double p50_seconds = 0;
  double p90_seconds = 0;
  double p99_seconds = 0;
  double p999_seconds = 0;
  double max_seconds = 0;
  double send_delay_seconds = 0;
  double receive_seconds = 0;
  double prepare_seconds = 0;
  double queue_seconds = 0;
  double run_seconds = 0;

  double mean_batch_size = 0;
  double launches_per_request = 0;
  double cpu_seconds_per_request = 0;
  int64_t request_bytes = 0;
  int64_t reply_bytes = 0;
};

struct SearchResult {
  std::string scenario;
  int clients = 0;
  double p99_limit_seconds = 0;
  // 0 when no rate that was tried met the limit.
  double highest_rate = 0;
};

struct Results {
  std::string server;
  std::string device;
  std::vector<Measurement> runs;
  std::vector<SearchResult> searches;
};

}  // namespace gridsnip::load

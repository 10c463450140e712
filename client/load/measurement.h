#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

struct hdr_histogram;  // NOLINT(readability-identifier-naming): the library names it.

namespace gridsnip::load {

// The outcome of one run. Rates and latencies are those of the right replies after the warm-up.
struct Measurement {
  std::string scenario;
  std::string device;
  int concurrency = 0;
  int64_t replies = 0;
  int64_t failed = 0;
  int64_t wrong = 0;
  std::string first_error;
  double seconds = 0;
  double replies_per_second = 0;
  double p50_ms = 0;
  double p90_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
  // From the server's counters, so other callers' requests count too.
  double requests_per_launch = 0;
};

// Collects the outcome of each call. Thread-safe.
class Recorder {
 public:
  Recorder();

  void Right(absl::Duration latency);
  void Wrong();
  void Failed(const absl::Status& status);

  // Ends the warm-up, whose failures still count. No call may be in flight.
  void ForgetLatencies();

  // Leaves the scenario, and what only the server knows, unset.
  Measurement Summary(absl::Duration elapsed);

 private:
  void Count(int64_t Measurement::* counter, std::string error);

  std::unique_ptr<hdr_histogram, void (*)(hdr_histogram*)> microseconds_;
  absl::Mutex mutex_;
  Measurement errors_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::load

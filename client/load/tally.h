#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "gridsnip/proto/calls.h"

struct hdr_histogram;  // NOLINT(readability-identifier-naming): the library names it.

namespace gridsnip::load {

// Keeps three significant digits.
class Histogram {
 public:
  Histogram();

  void Add(absl::Duration value);
  void Add(const Histogram& other);
  // 0 when empty.
  [[nodiscard]] double SecondsAt(double percentile) const;

 private:
  std::unique_ptr<hdr_histogram, void (*)(hdr_histogram*)> microseconds_;
};

// What became of some calls. Each client has its own, so that they share no lock.
struct Tally {
  void AddReply(absl::Duration call_latency, const CallStats& stats);
  // DATA_LOSS is a wrong reply.
  void AddError(const absl::Status& status);
  void Add(const Tally& other);

  Histogram latencies;
  int64_t replies = 0;
  // Those of them that came after their phase had ended.
  int64_t late = 0;
  int64_t failed = 0;
  int64_t wrong = 0;
  int64_t unsent = 0;
  int64_t verified = 0;
  // Right, but with other bits than the same request got alone.
  int64_t differing = 0;
  // The first of the worst kind: a wrong reply, then a failure that overload does not explain.
  absl::Status error;

  // Sums over the replies.
  absl::Duration latency;
  absl::Duration send_delay;
  CallStats server;
};

// Whether a healthy server gives this when it has too much to do.
bool IsOverload(const absl::Status& status);

}  // namespace gridsnip::load

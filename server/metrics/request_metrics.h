#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gridsnip/proto/calls.h"
#include "prometheus/metric_family.h"

namespace gridsnip::server {

// What is recorded for each request. Thread-safe. Each core has a copy of its own, so that
// recording contends for no lock; `Collect` adds them up.
class RequestMetrics {
 public:
  // The names of the methods, which are then given by their index.
  explicit RequestMetrics(std::vector<std::string> methods);
  ~RequestMetrics();

  void RecordReply(size_t method, const CallStats& stats);
  void RecordFailure(size_t method, absl::StatusCode code);

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const;

 private:
  struct Shard;

  Shard& OwnShard();
  [[nodiscard]] prometheus::MetricFamily Requests() const;
  [[nodiscard]] prometheus::MetricFamily Stages() const;

  const std::vector<std::string> methods_;
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace gridsnip::server

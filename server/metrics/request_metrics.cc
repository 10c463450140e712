#include "gridsnip/server/metrics/request_metrics.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <deque>
#include <thread>
#include <utility>

#include "absl/base/optimization.h"
#include "prometheus/counter.h"
#include "prometheus/histogram.h"

namespace gridsnip::server {
namespace {

using absl::StatusCode;

constexpr size_t kCodes = static_cast<size_t>(StatusCode::kUnauthenticated) + 1;
// Listed from the start, as Prometheus sees no rise in a series that begins above 0.
constexpr std::array kUsualCodes = {StatusCode::kOk,
                                    StatusCode::kCancelled,
                                    StatusCode::kInvalidArgument,
                                    StatusCode::kDeadlineExceeded,
                                    StatusCode::kNotFound,
                                    StatusCode::kResourceExhausted,
                                    StatusCode::kInternal,
                                    StatusCode::kUnavailable};

struct Stage {
  const char* name;
  absl::Duration CallStats::* time;
};
constexpr std::array<Stage, 4> kStages = {{{"receive", &CallStats::receive},
                                           {"prepare", &CallStats::prepare},
                                           {"queue", &CallStats::queue},
                                           {"run", &CallStats::run}}};
constexpr std::array kSeconds = {1e-5,  2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
                                 0.025, 0.05,   0.1,  0.25, 0.5,    1.0,  2.5,  5.0,    10.0, 30.0};

void Add(const prometheus::ClientMetric::Histogram& part,
         prometheus::ClientMetric::Histogram& sum) {
  sum.sample_count += part.sample_count;
  sum.sample_sum += part.sample_sum;
  sum.bucket.resize(part.bucket.size());
  for (size_t i = 0; i < part.bucket.size(); ++i) {
    sum.bucket[i].upper_bound = part.bucket[i].upper_bound;
    sum.bucket[i].cumulative_count += part.bucket[i].cumulative_count;
  }
}

}  // namespace

struct alignas(ABSL_CACHELINE_SIZE) RequestMetrics::Shard {
  explicit Shard(size_t methods) : requests(methods) {
    for (size_t i = 0; i < kStages.size(); ++i) {
      stages.emplace_back(std::vector(kSeconds.begin(), kSeconds.end()));
    }
  }

  std::vector<std::array<prometheus::Counter, kCodes>> requests;
  std::deque<prometheus::Histogram> stages;
};

RequestMetrics::RequestMetrics(std::vector<std::string> methods)
    : methods_(std::move(methods)), shards_(std::max(1U, std::thread::hardware_concurrency())) {
  for (std::unique_ptr<Shard>& shard : shards_) shard = std::make_unique<Shard>(methods_.size());
}

RequestMetrics::~RequestMetrics() = default;

RequestMetrics::Shard& RequestMetrics::OwnShard() {
  return *shards_[static_cast<size_t>(sched_getcpu()) % shards_.size()];
}

void RequestMetrics::RecordReply(size_t method, const CallStats& stats) {
  Shard& shard = OwnShard();
  shard.requests[method][static_cast<size_t>(StatusCode::kOk)].Increment();
  for (size_t i = 0; i < kStages.size(); ++i) {
    // The clock may have been set back.
    shard.stages[i].Observe(std::max(0.0, absl::ToDoubleSeconds(stats.*kStages[i].time)));
  }
}

void RequestMetrics::RecordFailure(size_t method, StatusCode code) {
  OwnShard().requests[method][static_cast<size_t>(code)].Increment();
}

std::vector<prometheus::MetricFamily> RequestMetrics::Collect() const {
  return {Requests(), Stages()};
}

prometheus::MetricFamily RequestMetrics::Requests() const {
  prometheus::MetricFamily family{"gridsnip_requests_total", "Requests that have ended.",
                                  prometheus::MetricType::Counter};
  for (size_t method = 0; method < methods_.size(); ++method) {
    for (size_t index = 0; index < kCodes; ++index) {
      const auto code = static_cast<StatusCode>(index);
      double count = 0;
      for (const auto& shard : shards_) count += shard->requests[method][index].Value();
      if (count == 0 && !std::ranges::contains(kUsualCodes, code)) continue;
      family.metric.push_back(
          {.label = {{"method", methods_[method]}, {"status", absl::StatusCodeToString(code)}},
           .counter = {count}});
    }
  }
  return family;
}

prometheus::MetricFamily RequestMetrics::Stages() const {
  prometheus::MetricFamily family{"gridsnip_stage_seconds",
                                  "Time that each answered request spent in a stage.",
                                  prometheus::MetricType::Histogram};
  for (size_t i = 0; i < kStages.size(); ++i) {
    prometheus::ClientMetric& sum = family.metric.emplace_back();
    sum.label = {{"stage", kStages[i].name}};
    for (const auto& shard : shards_) Add(shard->stages[i].Collect().histogram, sum.histogram);
  }
  return family;
}

}  // namespace gridsnip::server

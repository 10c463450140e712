#include "gridsnip/server/rpc/metrics_page.h"

#include <limits>
#include <utility>
#include <vector>

#include "gridsnip/server/memory/host.h"
#include "prometheus/text_serializer.h"

namespace gridsnip::server {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

ClientMetric Value(int64_t value, std::vector<ClientMetric::Label> labels = {}) {
  const auto number = static_cast<double>(value);
  return {.label = std::move(labels), .counter = {number}, .gauge = {number}};
}

MetricFamily Gauge(const char* name, const char* help, std::vector<ClientMetric> values) {
  return {name, help, MetricType::Gauge, std::move(values)};
}

MetricFamily BatchSizes(const Engine::Counters& engine) {
  ClientMetric::Histogram sizes{.sample_sum = static_cast<double>(engine.launched_jobs)};
  double bound = 1;
  for (const int64_t launches : engine.launches_by_size) {
    sizes.sample_count += launches;
    sizes.bucket.push_back({sizes.sample_count, std::exchange(bound, 2 * bound)});
  }
  sizes.bucket.back().upper_bound = std::numeric_limits<double>::infinity();
  return {"gridsnip_batch_size",
          "Requests in each launch.",
          MetricType::Histogram,
          {{.histogram = std::move(sizes)}}};
}

std::vector<ClientMetric> OfBudgets(const Resources& resources, int64_t (Budget::*amount)() const) {
  return {Value((*resources.memory.*amount)(), {{"budget", "memory"}}),
          Value((*resources.resident_memory.*amount)(), {{"budget", "resident"}}),
          Value((*resources.shared_memory.*amount)(), {{"budget", "shared"}})};
}

std::vector<ClientMetric> OfPools(const Device::Description& device) {
  std::vector<ClientMetric> pools = {
      Value(device.host_pool->pooled_bytes(), {{"pool", "host"}}),
      Value(device.resident_pool->pooled_bytes(), {{"pool", "resident"}})};
  if (device.scratch_pool != device.host_pool) {
    pools.push_back(Value(device.scratch_pool->pooled_bytes(), {{"pool", "scratch"}}));
  }
  return pools;
}

}  // namespace

std::string MetricsPage(const Resources& resources, bool serving,
                        const Certificates* certificates) {
  const Device::Description& device = resources.engine.device().description();
  const Engine::Counters engine = resources.engine.counters();
  std::vector<MetricFamily> families = resources.metrics.Collect();
  families.insert(
      families.end(),
      {BatchSizes(engine),
       {"gridsnip_launches_total",
        "Batches that have run.",
        MetricType::Counter,
        {Value(engine.launches)}},
       Gauge("gridsnip_queued_requests", "Requests that are ready and wait for the device.",
             {Value(engine.queued)}),
       Gauge("gridsnip_budget_bytes", "The size of a budget.",
             OfBudgets(resources, &Budget::capacity)),
       Gauge("gridsnip_budget_used_bytes", "How much of a budget is taken.",
             OfBudgets(resources, &Budget::in_use)),
       Gauge("gridsnip_pool_bytes", "Memory in a buffer pool, used or idle.", OfPools(device)),
       Gauge("gridsnip_resident_tensors", "Tensors kept between calls.",
             {Value(resources.resident.size())}),
       Gauge("gridsnip_serving", "1 until the server is stopping or has lost its device.",
             {Value(serving ? 1 : 0)}),
       Gauge("gridsnip_info", "The version and the device.",
             {Value(1, {{"version", GRIDSNIP_VERSION}, {"device", device.name}})}),
       Gauge("process_resident_memory_bytes", "The process's resident memory.",
             {Value(ProcessResidentBytes())})});
  if (certificates != nullptr) {
    families.push_back(Gauge("gridsnip_certificate_expiry_timestamp_seconds",
                             "When the TLS certificate in use expires.",
                             {Value(certificates->expiry())}));
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace gridsnip::server

#include "gridsnip/client/load/report.h"

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

namespace gridsnip::load {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Measurement, scenario, device, concurrency,
                                                  replies, failed, wrong, first_error, seconds,
                                                  replies_per_second, p50_ms, p90_ms, p99_ms,
                                                  max_ms, requests_per_launch)

std::string TableHeader() {
  return absl::StrFormat("%-10s %7s %8s %9s %8s %8s %8s %8s %10s %6s %5s\n", "scenario", "clients",
                         "replies", "replies/s", "p50 ms", "p90 ms", "p99 ms", "max ms",
                         "per launch", "failed", "wrong");
}

std::string TableRow(const Measurement& measurement) {
  const Measurement& m = measurement;
  return absl::StrFormat("%-10s %7d %8d %9.1f %8.2f %8.2f %8.2f %8.2f %10.1f %6d %5d\n", m.scenario,
                         m.concurrency, m.replies, m.replies_per_second, m.p50_ms, m.p90_ms,
                         m.p99_ms, m.max_ms, m.requests_per_launch, m.failed, m.wrong);
}

std::string ToJson(const std::vector<Measurement>& measurements) {
  return nlohmann::json(measurements)
             .dump(2, ' ', false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

}  // namespace gridsnip::load

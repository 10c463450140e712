#include "gridsnip/client/load/report.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

template <>
struct nlohmann::adl_serializer<absl::Status> {
  static void to_json(json& text, const absl::Status& status) {
    if (!status.ok()) text = status.ToString();
  }
};

namespace gridsnip::load {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(
    Measurement, scenario, transport, inputs, outputs, regions, clients, depth, rate, seconds,
    replies, requests_per_second, errors, unsent, verified, wrong, differing, error, mean_seconds,
    p50_seconds, p90_seconds, p99_seconds, p999_seconds, max_seconds, send_delay_seconds,
    receive_seconds, prepare_seconds, queue_seconds, run_seconds, mean_batch_size,
    launches_per_request, cpu_seconds_per_request, request_bytes, reply_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(SearchResult, scenario, clients,
                                                  p99_limit_seconds, highest_rate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Results, server, device, runs, searches)

std::string TableHeader(const Measurement& first) {
  return absl::StrFormat(
      "\n%s: %s, inputs %s, outputs %s, %d B up, %d B down\n"
      "%25s |%-31s |%-31s |\n"
      "%7s %8s %8s |%7s %7s %7s %7s |%7s %7s %7s %7s |%6s %6s\n",
      first.scenario, first.transport, first.inputs, first.outputs, first.request_bytes,
      first.reply_bytes, "calls a second", " latency, ms", " mean in the server, ms", "clients",
      "offered", "answered", "p50", "p90", "p99", "max", "receive", "prepare", "queue", "run",
      "batch", "errors");
}

std::string TableRow(const Measurement& run) {
  const auto milliseconds = [&](double seconds) -> std::string {
    if (run.max_seconds == 0) return "-";
    return absl::StrFormat("%.*f", seconds < 0.01 ? 3 : seconds < 10 ? 1 : 0, seconds * 1e3);
  };
  const auto per_second = [](double rate) { return absl::StrFormat("%.*f", rate < 1e3, rate); };
  std::string row = absl::StrFormat(
      "%7d %8s %8s |%7s %7s %7s %7s |%7s %7s %7s %7s |%6.1f %6d\n", run.clients,
      run.rate > 0 ? per_second(run.rate) : "-", per_second(run.requests_per_second),
      milliseconds(run.p50_seconds), milliseconds(run.p90_seconds), milliseconds(run.p99_seconds),
      milliseconds(run.max_seconds), milliseconds(run.receive_seconds),
      milliseconds(run.prepare_seconds), milliseconds(run.queue_seconds),
      milliseconds(run.run_seconds), run.mean_batch_size, run.errors);
  if (!run.error.ok()) {
    absl::StrAppendFormat(&row, "        %s\n", absl::Utf8SafeCHexEscape(run.error.ToString()));
  }
  if (run.unsent > 0) {
    absl::StrAppendFormat(&row, "        %d calls were still waiting to be sent at the end\n",
                          run.unsent);
  }
  if (run.differing > 0) {
    absl::StrAppendFormat(
        &row, "        %d replies were within tolerance, but had other bits than when sent alone\n",
        run.differing);
  }
  return row;
}

std::string SearchLine(const SearchResult& search) {
  return absl::StrFormat(
      "highest rate with p99 within %g ms: %s\n", search.p99_limit_seconds * 1e3,
      search.highest_rate > 0 ? absl::StrFormat("%.1f/s", search.highest_rate) : "none");
}

std::string ToJson(const Results& results) {
  return nlohmann::json(results).dump(2, ' ', false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

}  // namespace gridsnip::load

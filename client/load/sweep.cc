#include "gridsnip/client/load/sweep.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "gridsnip/client/load/report.h"
#include "gridsnip/client/load/search.h"
#include "gridsnip/client/load/tally.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

// The runs of one scenario.
class Series {
 public:
  Series(Scenario scenario, const SweepOptions& options, std::ostream& table, Results& results)
      : scenario_(scenario),
        options_(options),
        run_(options.run),
        table_(table),
        results_(results) {
    run_.route.inputs = InputStorage(scenario, options.inputs);
  }

  absl::Status Run() {
    GRIDSNIP_ASSIGN_OR_RETURN(auto problems, MakeProblems(scenario_, options_.scenario));
    GRIDSNIP_ASSIGN_OR_RETURN(exchanges_, Rehearse(run_.route, std::move(problems)));
    for (const int clients : options_.clients) {
      run_.clients = clients;
      for (const double rate : options_.rates) GRIDSNIP_RETURN_IF_ERROR(RunAt(rate).status());
      if (!options_.rates.empty()) continue;
      GRIDSNIP_ASSIGN_OR_RETURN(const Measurement closed, RunAt(0));
      if (options_.p99_limit) GRIDSNIP_RETURN_IF_ERROR(Search(closed.requests_per_second));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Measurement> RunAt(double rate) {
    run_.rate = rate;
    GRIDSNIP_ASSIGN_OR_RETURN(Measurement run, Measure(exchanges_, run_));
    run.scenario = Name(scenario_);
    run.regions = RegionCount(scenario_, options_.scenario);
    if (!std::exchange(has_header_, true)) table_ << TableHeader(run);
    table_ << TableRow(run) << std::flush;
    results_.runs.push_back(run);
    if (!run.error.ok() && (!IsOverload(run.error) || (rate == 0 && run.replies == 0))) {
      return run.error;
    }
    return run;
  }

  absl::Status Search(double first_rate) {
    const double limit = absl::ToDoubleSeconds(*options_.p99_limit);
    const auto holds = [&](double rate) -> absl::StatusOr<bool> {
      GRIDSNIP_ASSIGN_OR_RETURN(const Measurement run, RunAt(rate));
      return run.replies > 0 && run.errors == 0 && run.unsent == 0 && run.p99_seconds <= limit;
    };
    GRIDSNIP_ASSIGN_OR_RETURN(const double highest, SearchRate(std::max(first_rate, 1.0), holds));
    results_.searches.push_back({std::string(Name(scenario_)), run_.clients, limit, highest});
    table_ << SearchLine(results_.searches.back()) << std::flush;
    return absl::OkStatus();
  }

  const Scenario scenario_;
  const SweepOptions& options_;
  RunOptions run_;
  std::ostream& table_;
  Results& results_;
  std::vector<Exchange> exchanges_;
  bool has_header_ = false;
};

}  // namespace

absl::Status Sweep(SweepOptions options, std::ostream& table, Results& results) {
  const Route& route = options.run.route;
  results.server = route.address;
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info,
                            Client(route.address, route.tls).GetInfo(route.call));
  results.device = info.device;
  options.scenario.same_decoder = info.jpeg_decoder == "cpu";
  table << absl::Utf8SafeCHexEscape(absl::StrCat(route.address, ", on ", info.device)) << "\n"
        << std::flush;
  for (const Scenario scenario : options.scenarios) {
    GRIDSNIP_RETURN_IF_ERROR(Series(scenario, options, table, results).Run());
  }
  return absl::OkStatus();
}

}  // namespace gridsnip::load

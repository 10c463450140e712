// All the runs of one command: each scenario, with each number of clients, at each rate.
#pragma once

#include <optional>
#include <ostream>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "gridsnip/client/load/driver.h"
#include "gridsnip/client/load/measurement.h"
#include "gridsnip/client/load/scenario.h"

namespace gridsnip::load {

struct SweepOptions {
  std::vector<Scenario> scenarios = {Scenario::kSmall, Scenario::kFaces, Scenario::kPages,
                                     Scenario::kPagesJpeg};
  std::vector<int> clients = {8};
  // Empty for a closed loop.
  std::vector<double> rates;
  // Searches, in place of `rates`.
  std::optional<absl::Duration> p99_limit;
  // Unset: each scenario's own.
  std::optional<Storage> inputs;
  ScenarioOptions scenario;
  // What the fields above do not decide.
  RunOptions run;
};

// Prints each row as it comes. Stops at a wrong reply, or at a failure that overload does not
// explain; `results` then has all the runs so far.
absl::Status Sweep(SweepOptions options, std::ostream& table, Results& results);

}  // namespace gridsnip::load

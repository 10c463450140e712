// One run: many clients, a warm-up, then the timed part.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gridsnip/client/load/caller.h"
#include "gridsnip/client/load/exchange.h"
#include "gridsnip/client/load/measurement.h"

namespace gridsnip::load {

struct RunOptions {
  Route route;
  int clients = 8;
  // Calls a second, from all clients together. 0 for a closed loop.
  double rate = 0;
  // The most calls that one client has in flight. Unset: what suits the loop and the route.
  std::optional<int> depth;
  absl::Duration warm_up = absl::Seconds(1);
  // The run ends at whichever of the two comes first.
  absl::Duration length = absl::Seconds(5);
  int64_t requests = std::numeric_limits<int64_t>::max();
  // 0 for none.
  int verify_every = 64;
  uint64_t seed = 1;
  // If set, gets a line twice a second, and an empty one at the end.
  std::function<void(std::string_view)> progress;
};

// Calls that fail in the timed part, and its wrong replies, are counted in the result. The scenario
// and its regions are left unset.
absl::StatusOr<Measurement> Measure(const std::vector<Exchange>& exchanges,
                                    const RunOptions& options);

}  // namespace gridsnip::load

// Clients that each send their next request as soon as they have checked the last reply.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/load/measurement.h"
#include "gridsnip/client/load/scenario.h"

namespace gridsnip::load {

struct LoadOptions {
  std::string address{kDefaultAddress};
  CallOptions call = {absl::Seconds(30)};
  int concurrency = 8;
  // For each client. These are checked, but not timed.
  int warm_up_requests = 2;
  // The run ends at whichever of the two comes first.
  int64_t requests = std::numeric_limits<int64_t>::max();
  absl::Duration duration = absl::Seconds(5);
};

// A request, and the output that every reply to it must have, bit for bit.
struct Exchange {
  SampleRequest request;
  Tensor output;
};

// Sends a few different requests of a scenario, one at a time, and checks their replies in full.
absl::StatusOr<std::vector<Exchange>> VerifyScenario(Scenario scenario, uint64_t seed,
                                                     const LoadOptions& options);

// Failed and wrong replies are counted in the result. Only failing to read the server's counters
// beforehand is an error.
absl::StatusOr<Measurement> RunClosedLoop(const std::vector<Exchange>& exchanges,
                                          const LoadOptions& options);

}  // namespace gridsnip::load

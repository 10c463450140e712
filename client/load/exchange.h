#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/load/caller.h"
#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

// A problem that the server has solved once, with nothing else in flight.
struct Exchange {
  Problem problem;
  // Known to be right, so that a later reply with the same bits is right too.
  Tensor output;
  // Of the serialised messages.
  int64_t request_bytes = 0;
  int64_t reply_bytes = 0;
};

// Sends each problem alone, and checks every value of its reply.
absl::StatusOr<std::vector<Exchange>> Rehearse(const Route& route, std::vector<Problem> problems);

}  // namespace gridsnip::load

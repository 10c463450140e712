#pragma once

#include <cstdint>
#include <random>

#include "absl/time/time.h"
#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

// One client's Poisson process. Those of different clients are independent, so together they are a
// Poisson process too.
class Arrivals {
 public:
  Arrivals(double per_second, uint64_t seed, uint64_t client)
      : random_(Random(seed)() + client), gaps_(per_second) {}

  // Counted from the start of the run.
  absl::Duration Next() { return absl::Seconds(seconds_ += gaps_(random_)); }

 private:
  Random random_;
  std::exponential_distribution<double> gaps_;
  double seconds_ = 0;
};

}  // namespace gridsnip::load

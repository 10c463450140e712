#include "gridsnip/client/load/search.h"

#include <cmath>
#include <optional>

#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {

absl::StatusOr<double> SearchRate(double first,
                                  absl::FunctionRef<absl::StatusOr<bool>(double rate)> holds) {
  constexpr int kMostTries = 16;
  constexpr double kPrecision = 1.05;
  const double lowest = first / 64;
  double held = 0;
  std::optional<double> broke;
  double rate = first;
  for (int i = 0; i < kMostTries && rate >= lowest; ++i) {
    GRIDSNIP_ASSIGN_OR_RETURN(const bool fine, holds(rate));
    if (fine) {
      held = rate;
    } else {
      broke = rate;
    }
    if (broke && *broke <= held * kPrecision) break;
    rate = !broke ? rate * 2 : held == 0 ? rate / 2 : std::sqrt(held * *broke);
  }
  return held;
}

}  // namespace gridsnip::load

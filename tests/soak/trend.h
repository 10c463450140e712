#pragma once

#include "absl/types/span.h"

namespace gridsnip::soak {

// Of samples taken at equal steps: the medians of the middle and of the last third. The first third
// is left out, as pools fill in it.
struct Trend {
  // Needs three samples or more.
  static Trend Of(absl::Span<const double> samples);

  // Whether it rose by at most 5% and `noise`.
  [[nodiscard]] bool IsFlat(double noise) const { return last <= 1.05 * middle + noise; }

  double middle = 0;
  double last = 0;
  double peak = 0;
};

}  // namespace gridsnip::soak

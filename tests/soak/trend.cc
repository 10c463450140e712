#include "gridsnip/tests/soak/trend.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gridsnip::soak {
namespace {

double Median(absl::Span<const double> samples) {
  std::vector<double> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2];
}

}  // namespace

Trend Trend::Of(absl::Span<const double> samples) {
  const size_t third = samples.size() / 3;
  return {Median(samples.subspan(third, third)), Median(samples.last(third)),
          std::ranges::max(samples)};
}

}  // namespace gridsnip::soak

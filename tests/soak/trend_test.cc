#include "gridsnip/tests/soak/trend.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "gtest/gtest.h"

namespace gridsnip::soak {
namespace {

Trend TrendOf(const std::function<double(int)>& at_step) {
  std::vector<double> samples(90);
  std::ranges::generate(samples, [&, step = 0]() mutable { return at_step(step++); });
  return Trend::Of(samples);
}

TEST(Trend, ALeakIsNotFlat) {
  const Trend trend = TrendOf([](int step) { return 100 + step; });
  EXPECT_EQ(trend.middle, 145);
  EXPECT_EQ(trend.last, 175);
  EXPECT_FALSE(trend.IsFlat(10));
}

TEST(Trend, APoolThatFillsEarlyIsFlat) {
  EXPECT_TRUE(TrendOf([](int step) { return std::min(step * 10, 250); }).IsFlat(0));
}

TEST(Trend, APassingSpikeIsFlatAndIsThePeak) {
  const Trend trend = TrendOf([](int step) { return step > 85 && step < 89 ? 900 : 100; });
  EXPECT_TRUE(trend.IsFlat(0));
  EXPECT_EQ(trend.peak, 900);
}

}  // namespace
}  // namespace gridsnip::soak

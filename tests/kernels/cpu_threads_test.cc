// How the CPU kernels cut their work for threads.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

TEST(CpuThreadsTest, OnlyALargeCallWakesOtherThreads) {
  for (const int64_t side : {100, 1000}) {
    const SamplePlan plan =
        Plan({.images = {{1, 1, 1, Layout::kChannelsLast, {5}}},
              .kind = RegionKind::kBoxes,
              .shape = {1, 4},
              .regions = {0, 0, 1, 1},
              .options = {.filter = Filter::kNearest, .size = Size{side, side}}})
            .value();
    const float pixel = 5;
    std::vector<float> output(side * side);
    Fault fault;
    const SampleTask task = {
        .plan = &plan, .sources = {{&pixel}}, .output = output.data(), .fault = &fault};
    bool shared = false;
    cpu::Sample({&task, 1}, [&](int64_t count, RangeBody body) {
      shared = true;
      body(0, count);
    });
    EXPECT_EQ(shared, side == 1000);
    EXPECT_EQ(std::ranges::count(output, pixel), side * side);
  }
}

TEST(CpuThreadsTest, ASourceGradientHasManyPiecesAndTheSameBitsHoweverTheyAreDrawn) {
  constexpr int64_t kChannels = 260;
  for (const Layout layout : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
    const ReferenceImage image = {9, 11, kChannels, layout};
    const SamplePlan forward = Plan({.images = {image, image},
                                     .kind = RegionKind::kBoxes,
                                     .shape = {3, 4},
                                     .regions = {1, 1, 8, 7, 0.3, 2, 12, 6, 2, 2, 5.7, 9},
                                     .options = {.size = Size{5, 6}},
                                     .counts = {{2, 1}}})
                                   .value();
    const GradientPlan plan = PlanGradient(forward, {}).value();
    const std::vector<double> values = RandomValues(4, ElementType::kFloat32, kChannels * 3 * 30);
    std::vector<float> incoming(values.begin(), values.end());
    const auto gradient = [&](int64_t step) {
      std::vector<float> sums(2 * kChannels * 9 * 11, -1);
      Fault fault;
      const GradientTask task = {
          {.plan = &forward, .sources = {{}, {}}, .output = incoming.data(), .fault = &fault},
          &plan,
          sums.data()};
      cpu::SampleBackward({&task, 1}, [&](int64_t count, RangeBody body) {
        EXPECT_GE(count, 32);
        for (int64_t end = count; end > 0; end -= step) body(std::max<int64_t>(end - step, 0), end);
      });
      return sums;
    };
    EXPECT_EQ(gradient(1), gradient(3));
    EXPECT_EQ(gradient(1), gradient(1000));
  }
}

}  // namespace
}  // namespace gridsnip::testing

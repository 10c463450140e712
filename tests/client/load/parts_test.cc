// The parts of the load tester that need no server.
#include <algorithm>
#include <cmath>
#include <vector>

#include "gridsnip/client/load/arrivals.h"
#include "gridsnip/client/load/plot.h"
#include "gridsnip/client/load/scenario.h"
#include "gridsnip/client/load/search.h"
#include "gridsnip/client/load/tally.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::load {
namespace {

using ::testing::AllOf;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;

TEST(Arrivals, OfAllClientsTogetherArePoisson) {
  constexpr int kSeconds = 4000;
  std::vector<int> counts(kSeconds);
  for (int client = 0; client < 4; ++client) {
    Arrivals arrivals(5, 1, client);
    for (int64_t second; (second = ToInt64Seconds(arrivals.Next())) < kSeconds;) ++counts[second];
  }
  double mean = 0;
  double variance = 0;
  for (const int count : counts) {
    mean += 1.0 * count / kSeconds;
    variance += std::pow(count - 20.0, 2) / kSeconds;
  }
  EXPECT_NEAR(mean, 20, 0.3);
  // It would be 0 for even gaps, and 80 for clients that send in step.
  EXPECT_NEAR(variance, 20, 2);
}

TEST(Arrivals, FollowTheSeed) {
  EXPECT_EQ(Arrivals(5, 1, 0).Next(), Arrivals(5, 1, 0).Next());
  EXPECT_NE(Arrivals(5, 1, 0).Next(), Arrivals(5, 2, 0).Next());
}

TEST(SearchRate, ComesWithinFivePercentFromEitherSide) {
  for (const double capacity : {16.0, 333.0, 1000.0, 1001.0, 70'000.0}) {
    EXPECT_THAT(*SearchRate(1000, [&](double rate) { return rate <= capacity; }),
                AllOf(Le(capacity), Ge(capacity / 1.05)));
  }
}

TEST(SearchRate, EndsWhenNothingHoldsOrARunFails) {
  EXPECT_EQ(*SearchRate(1000, [](double) { return false; }), 0);
  EXPECT_EQ(SearchRate(1000, [](double) { return absl::DataLossError("bad"); }).status(),
            absl::DataLossError("bad"));
}

TEST(Tally, MergesPercentilesAndKeepsTheWorstError) {
  Tally odd;
  Tally even;
  for (int i = 1; i <= 200; ++i) {
    (i % 2 == 1 ? odd : even).AddReply(absl::Milliseconds(i), {.queue = absl::Seconds(1)});
  }
  odd.AddError(absl::UnavailableError("busy"));
  even.AddError(absl::DataLossError("wrong"));
  even.AddError(absl::InternalError("broken"));
  odd.Add(even);
  EXPECT_NEAR(odd.latencies.SecondsAt(50), 0.100, 2e-4);
  EXPECT_NEAR(odd.latencies.SecondsAt(99), 0.198, 2e-4);
  EXPECT_NEAR(odd.latencies.SecondsAt(100), 0.200, 2e-4);
  EXPECT_EQ(odd.server.queue, absl::Seconds(200));
  EXPECT_EQ(odd.failed, 2);
  EXPECT_EQ(odd.wrong, 1);
  EXPECT_EQ(odd.error.message(), "wrong");
}

TEST(Scenario, JpegPagesAreAsLargeAsScans) {
  ASSERT_OK_AND_ASSIGN(const auto problems, MakeProblems(Scenario::kPagesJpeg, {}));
  for (const Problem& problem : problems) {
    const Source& source = std::get<SampleRequest>(problem.request).sources[0];
    EXPECT_THAT(std::get<EncodedImage>(source.content).file.size(),
                AllOf(Ge(400'000), Le(800'000)));
  }
}

TEST(CheckOutput, AllowsAnotherDecoderItsNoiseButNotAnotherCrop) {
  for (const bool same_decoder : {true, false}) {
    ASSERT_OK_AND_ASSIGN(
        const auto problems,
        MakeProblems(Scenario::kPagesJpeg, {.regions = 2, .same_decoder = same_decoder}));
    const std::vector<float> solution = problems[0].solve();
    std::vector<uint8_t> levels(solution.begin(), solution.end());
    levels[(4 * 48 + 5) * 320 + 6] ^= 16;
    const Tensor noisy = Tensor::Of(problems[0].shape, levels);
    EXPECT_THAT(CheckOutput(problems[0], noisy).ToString(),
                HasSubstr(same_decoder ? "value [1,1,5,6]" : "OK"));
    EXPECT_TRUE(absl::IsDataLoss(CheckOutput(problems[1], noisy)));
    levels.pop_back();
    EXPECT_THAT(CheckOutput(problems[0], Tensor::Of(noisy.shape, levels)).message(),
                HasSubstr("bytes"));
  }
}

TEST(Plot, PlacesPointsOnItsAxesAndKeepsTextAsText) {
  const std::string svg = ToSvg(
      {.device = "<script>&",
       .runs = {
           {.replies = 1, .requests_per_second = 700, .p50_seconds = 0.001, .p99_seconds = 0.01}}});
  EXPECT_THAT(svg, AllOf(HasSubstr("&lt;script&gt;&amp;"), Not(HasSubstr("<script"))));
  // The axes span 0 to 800 a second over x = 80 to 640, and 1 to 100 ms over y = 380 to 60.
  EXPECT_THAT(svg, AllOf(HasSubstr("cx='570.0' cy='380.0'"), HasSubstr("cx='570.0' cy='220.0'")));
}

}  // namespace
}  // namespace gridsnip::load

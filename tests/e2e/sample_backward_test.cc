// What SampleBackward computes, through the real server. The oracle is the forward reference: a
// gradient must say how that changes.
#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>
#include <string>
#include <vector>

#include "gridsnip/core/names.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"

namespace gridsnip::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Tensor& PixelsOf(Source& source) { return std::get<Tensor>(source.content); }

void DrawPixels(SampleRequest& request, ElementType type, uint32_t seed) {
  for (Source& source : request.sources) {
    source.content = RandomPixels(PixelsOf(source).shape, seed++, type);
  }
}

SampleRequest FloatingQuads(ElementType type = ElementType::kFloat64) {
  SampleRequest request = QuadsRequest();
  DrawPixels(request, type, 1);
  return request;
}

SampleRequest GridRequest(ElementType type, uint32_t seed) {
  SampleRequest request = FloatingQuads(type);
  UseRegions(RegionKind::kGrid, RandomValues({3, 3, 4, 2}, seed, -1.2, 1.2))(request);
  return request;
}

double Dot(const std::vector<double>& a, const std::vector<double>& b) {
  EXPECT_EQ(a.size(), b.size());
  return std::inner_product(a.begin(), a.begin() + std::min(a.size(), b.size()), b.begin(), 0.0);
}

std::string BitsOf(const SampleBackwardReply& reply) {
  absl::Cord bits = reply.region_gradient.value_or(Tensor{}).bytes;
  for (const Tensor& gradient : reply.source_gradients) bits.Append(gradient.bytes);
  return std::string(bits);
}

class SampleBackwardTest : public ServerFixture {
 protected:
  // A call whose loss is the dot product of the output with random numbers.
  struct Problem {
    SampleBackwardRequest request;
    SampleReply geometry;

    [[nodiscard]] double LossAt(const SampleRequest& forward) const {
      return Dot(ReferenceOutput(forward, geometry), request.output_gradient.Values<double>());
    }
  };

  [[nodiscard]] Problem Pose(const SampleRequest& forward, GradientOptions options = {}) const {
    const SampleReply geometry = client.Sample(forward).value();
    return {{forward, RandomValues(geometry.output.shape, 9, -1, 1), options}, geometry};
  }

  // The loss is affine in the pixels, so the gradient gives its change exactly, whatever the step.
  // `precision` is relative to the length of the gradient times that of a typical step.
  void ExpectSourceGradients(const Problem& problem, double precision) const {
    SampleRequest forward = problem.request.forward;
    ASSERT_OK_AND_ASSIGN(const SampleBackwardReply reply, client.SampleBackward(problem.request));
    ASSERT_EQ(reply.source_gradients.size(), forward.sources.size());
    for (size_t i = 0; i < forward.sources.size(); ++i) {
      Tensor& pixels = PixelsOf(forward.sources[i]);
      ASSERT_EQ(reply.source_gradients[i].type, pixels.type);
      ASSERT_EQ(reply.source_gradients[i].shape, pixels.shape);
      const std::vector<double> gradient = reply.source_gradients[i].Values<double>();
      const double before = problem.LossAt(forward) - Dot(gradient, pixels.Values<double>());
      pixels = RandomPixels(pixels.shape, 100 + i, pixels.type);
      const double after = problem.LossAt(forward) - Dot(gradient, pixels.Values<double>());
      EXPECT_NEAR(after, before, precision * 100 * std::sqrt(Dot(gradient, gradient)))
          << "source " << i;
    }
  }

  // Against central differences in each coordinate.
  void ExpectRegionGradient(const Problem& problem, ElementType type, double tolerance) const {
    constexpr double kStep = 1e-7;
    SampleRequest forward = problem.request.forward;
    ASSERT_OK_AND_ASSIGN(const SampleBackwardReply reply, client.SampleBackward(problem.request));
    ASSERT_TRUE(reply.region_gradient.has_value());
    ASSERT_EQ(reply.region_gradient->type, type);
    ASSERT_EQ(reply.region_gradient->shape, forward.regions.shape);
    const std::vector<double> gradient = reply.region_gradient->Values<double>();
    const auto loss_after = [&](size_t i, double step) {
      std::vector<double> coordinates = problem.request.forward.regions.Values<double>();
      coordinates[i] += step;
      forward.regions = Tensor::Of(forward.regions.shape, std::move(coordinates));
      return problem.LossAt(forward);
    };
    for (size_t i = 0; i < gradient.size(); ++i) {
      const double slope = (loss_after(i, kStep) - loss_after(i, -kStep)) / (2 * kStep);
      ASSERT_NEAR(gradient[i], slope, tolerance) << "coordinate " << i;
    }
  }
};
GRIDSNIP_ON_EACH_DEVICE(SampleBackwardTest);

TEST_P(SampleBackwardTest, SourceGradientsHoldForEveryOptionAndRegionKind) {
  for (const auto& [name, change] : EveryOption()) {
    SCOPED_TRACE(name);
    SampleRequest forward = FloatingQuads();
    change(forward);
    ExpectSourceGradients(Pose(forward), 1e-9);
    ExpectSourceGradients(Pose(forward, {.repeatable = true}), 1e-9);
  }
}

TEST_P(SampleBackwardTest, EveryFloatingTypeGoesInAndComesOut) {
  for (const auto& [type, precision] : {std::pair(ElementType::kFloat16, 2e-3),
                                        {ElementType::kBfloat16, 2e-2},
                                        {ElementType::kFloat32, 1e-4},
                                        {ElementType::kFloat64, 1e-9}}) {
    SCOPED_TRACE(Name(type));
    for (const bool repeatable : {false, true}) {
      Problem problem = Pose(GridRequest(type, 1), {.regions = true, .repeatable = repeatable});
      ExpectSourceGradients(problem, precision);
      ExpectRegionGradient(problem, CoordinateType(type), 0.2);
      problem.request.output_gradient = RandomPixels(problem.geometry.output.shape, 2, type);
      ExpectSourceGradients(problem, precision);
    }
  }
}

TEST_P(SampleBackwardTest, EachSourceKeepsItsRankAndLayout) {
  SampleRequest forward = BoxesRequest(1, {15, 15}, 6);
  forward.sources = {{RandomPixels({21, 23}, 1), Layout::kChannelsLast},
                     {RandomPixels({3, 1, 19, 25}, 2), Layout::kChannelsFirst},
                     {RandomPixels({0, 5, 5, 1}, 3), Layout::kChannelsLast},
                     {RandomPixels({2, 17, 15, 1}, 4), Layout::kChannelsLast}};
  DrawPixels(forward, ElementType::kFloat64, 1);
  forward.indices = Tensor::Of<int32_t>({6}, {5, 4, 3, 2, 1, 0});
  forward.options.output_layout = Layout::kChannelsFirst;
  ExpectSourceGradients(Pose(forward), 1e-9);
}

TEST_P(SampleBackwardTest, GridAndPointGradientsAreTheReferencesSlopes) {
  for (uint32_t i = 0; i < 30; ++i) {
    SCOPED_TRACE(i);
    SampleRequest forward = GridRequest(ElementType::kFloat64, i);
    if (i % 2 == 0) {
      UseRegions(RegionKind::kPoints, RandomValues({20, 2}, i, -1.2, 1.2))(forward);
      forward.counts = Tensor::Of<int32_t>({3}, {7, 0, 13});
    }
    forward.options.filter = static_cast<Filter>(i % 3);
    forward.options.padding = static_cast<Padding>(i % 5);
    forward.options.align_corners = i % 4 == 0;
    forward.options.fill = i;
    ExpectRegionGradient(Pose(forward, {.sources = i % 7 < 3, .regions = true}),
                         ElementType::kFloat64, 1e-3);
  }
}

TEST_P(SampleBackwardTest, OnlyWhatIsAskedForComesBack) {
  SampleBackwardRequest request = Pose(GridRequest(ElementType::kFloat64, 1)).request;
  EXPECT_FALSE(client.SampleBackward(request).value().region_gradient.has_value());
  request.options = {.sources = false, .regions = true};
  EXPECT_THAT(client.SampleBackward(request).value().source_gradients, IsEmpty());
}

TEST_P(SampleBackwardTest, SourceGradientsNeedNoPixels) {
  SampleBackwardRequest request = Pose(FloatingQuads(), {.repeatable = true}).request;
  const std::string with_pixels = BitsOf(client.SampleBackward(request).value());
  for (Source& source : request.forward.sources) PixelsOf(source).bytes.Clear();
  EXPECT_TRUE(BitsOf(client.SampleBackward(request).value()) == with_pixels);
}

// The first call leaves its gradients in the buffers that the others then get.
TEST_P(SampleBackwardTest, NoRegionsOrDegenerateOnesGiveZeros) {
  SampleRequest forward = FloatingQuads();
  ASSERT_OK(client.SampleBackward(Pose(forward).request));
  for (const int32_t count : {0, 1}) {
    forward.regions = Tensor::Of({count, 4, 2}, std::vector<float>(8 * count, 5));
    forward.counts = Tensor::Of<int32_t>({3}, {count, 0, 0});
    ASSERT_OK_AND_ASSIGN(const auto reply, client.SampleBackward(Pose(forward).request));
    EXPECT_EQ(reply.degenerate, std::vector<int64_t>(count, 0));
    EXPECT_THAT(reply.source_gradients[0].shape, ElementsAre(30, 41, 3));
    for (const Tensor& gradient : reply.source_gradients) {
      EXPECT_THAT(gradient.Values<double>(), Each(0));
    }
  }
}

// Many output pixels fall on each source pixel, so that the order of a sum would show.
TEST_P(SampleBackwardTest, RepeatableGradientsHaveTheSameBitsAloneAndBatched) {
  std::vector<SampleBackwardRequest> requests;
  std::vector<std::string> alone;
  for (int i = 0; i < 48; ++i) {
    SampleRequest forward = BoxesRequest(i, {5 + i % 7, 12 - i % 5}, 1 + i % 5, {20, 20 + i});
    DrawPixels(forward, ElementType::kFloat32, i);
    const bool grid = i % 2 == 0;
    if (grid) UseRegions(RegionKind::kGrid, RandomValues({3, 20, 9 + i, 2}, i, -1, 1))(forward);
    requests.push_back(Pose(forward, {.regions = grid, .repeatable = i % 4 != 3}).request);
    ASSERT_OK_AND_ASSIGN(const SampleBackwardReply reply, client.SampleBackward(requests[i]));
    ASSERT_EQ(reply.stats.batch_size, 1);
    alone.push_back(BitsOf(reply));
  }
  int64_t largest = 0;
  for (int round = 0; round < 500 && (round < 3 || largest < 4); ++round) {
    std::vector<std::future<absl::StatusOr<SampleBackwardReply>>> replies;
    std::vector<std::future<absl::StatusOr<SampleReply>>> forward_replies;
    for (const SampleBackwardRequest& request : requests) {
      replies.push_back(client.SampleBackwardAsync(request));
      forward_replies.push_back(client.SampleAsync(request.forward));
    }
    for (size_t i = 0; i < replies.size(); ++i) {
      ASSERT_OK(forward_replies[i].get());
      ASSERT_OK_AND_ASSIGN(const SampleBackwardReply reply, replies[i].get());
      if (!requests[i].options.repeatable) continue;
      ASSERT_TRUE(BitsOf(reply) == alone[i]) << "request " << i;
      largest = std::max(largest, reply.stats.batch_size);
    }
  }
  EXPECT_GE(largest, 4);
}

TEST_P(SampleBackwardTest, BadRequestsAreRefusedByNameAndNeverRun) {
  const SampleBackwardRequest good = Pose(FloatingQuads()).request;
  const std::map<std::string, std::function<void(SampleBackwardRequest&)>> changes = {
      {"output_gradient has shape [3,13,7,3]; expected [3,7,13,3]",
       [](auto& r) { r.output_gradient.shape = {3, 13, 7, 3}; }},
      {"output_gradient has 0 bytes", [](auto& r) { r.output_gradient.bytes.Clear(); }},
      {"output_gradient has type int32",
       [](auto& r) { r.output_gradient.type = ElementType::kInt32; }},
      {"the output is uint8", [](auto& r) { r.forward.options.output_type = ElementType::kUint8; }},
      {"sources[0] is uint8", [](auto& r) { r.forward = QuadsRequest(); }},
      {"sources[0] is an encoded image", [](auto& r) { r.forward = JpegRequest(1); }},
      {"there is no source", [](auto& r) { r.forward.sources.clear(); }},
      {"but quads do not", [](auto& r) { r.options.regions = true; }},
      {"no gradient is asked for", [](auto& r) { r.options.sources = false; }},
      {"sources[1].pixels has 0 bytes",
       [](auto& r) { r.options.regions = true, PixelsOf(r.forward.sources[1]).bytes.Clear(); }},
      {"no negative dimension", [](auto& r) { PixelsOf(r.forward.sources[1]).shape[0] = -1; }},
      {"counts sum to 4", [](auto& r) { r.forward.counts = Tensor::Of<int32_t>({3}, {2, 1, 1}); }},
  };
  for (const auto& [words, change] : changes) {
    SampleBackwardRequest request = good;
    change(request);
    EXPECT_THAT(client.SampleBackward(request), IsInvalid(words));
  }
  SampleBackwardRequest huge = good;
  PixelsOf(huge.forward.sources[2]).shape = {50'000, 50'000, 3};
  EXPECT_THAT(client.SampleBackward(huge), IsPastLimit("--max-reply-bytes"));
  EXPECT_EQ(Counters().launches, 1);
  EXPECT_OK(client.SampleBackward(good));
}

}  // namespace
}  // namespace gridsnip::testing

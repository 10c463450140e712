// The backward kernels against the float64 reference, which knows only the forward pass.

#include <algorithm>
#include <cmath>
#include <vector>

#include "gmock/gmock.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/oracle.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

using GradientTest = BackendTest;
GRIDSNIP_ON_EACH_BACKEND(GradientTest);

std::vector<KernelKey> FloatingKeys() {
  std::vector<KernelKey> keys = AllKernelKeys();
  std::erase_if(keys, [](KernelKey key) { return !IsFloating(key.source_type); });
  return keys;
}

// Sampling is affine in the sources, so the gradient's product with any images equals the product
// of the output's gradient with what those images add to the output.
void ExpectSourceGradient(const Call& call, const std::vector<double>& gradient) {
  Call linear = call;
  linear.options.fill = linear.options.pad = 0;
  linear.options.mean.clear();
  const Envelope added = ReferenceEnvelope(linear);
  double expected = 0;
  double tolerance = 1e-9;
  const double arithmetic = call.type == ElementType::kFloat64 ? 1e-12 : 2e-5;
  for (size_t i = 0; i < added.low.size(); ++i) {
    expected += call.output_gradient[i] * (added.low[i] + added.high[i]) / 2;
    tolerance += std::abs(call.output_gradient[i]) * (added.high[i] - added.low[i] + arithmetic);
  }
  double product = 0;
  double squares = 0;
  size_t next = 0;
  for (const ReferenceImage& image : call.images) {
    for (const double value : image.values) {
      const double term = value * gradient.at(next++);
      product += term;
      squares += term * term;
    }
  }
  EXPECT_EQ(next, gradient.size());
  EXPECT_NEAR(product, expected, tolerance + 4 * Roundoff(call.type) * std::sqrt(squares));
}

// For each point, its outputs weighted by their gradient, after moving it along one axis.
std::vector<double> LossOfEachPoint(Call call, int axis, double step) {
  for (size_t i = axis; i < call.regions.size(); i += 2) call.regions[i] += step;
  const std::vector<double> output = ReferenceOutput(call);
  const int64_t channels = call.images[0].channels;
  const bool planar =
      call.kind == RegionKind::kGrid &&
      call.options.output_layout.value_or(call.images[0].layout) == Layout::kChannelsFirst;
  const int64_t plane = planar ? call.shape[1] * call.shape[2] : 1;
  std::vector<double> losses(call.regions.size() / 2);
  for (size_t i = 0; i < output.size(); ++i) {
    losses[i / (plane * channels) * plane + i % plane] += output[i] * call.output_gradient[i];
  }
  return losses;
}

// At a kink, anything between the slopes on its two sides will do.
void ExpectRegionGradient(const Call& call, const std::vector<double>& gradient) {
  ASSERT_EQ(gradient.size(), call.regions.size());
  constexpr double kStep = 2e-6;
  const double tolerance = 0.2 * std::sqrt(call.images[0].channels);
  const std::vector<double> here = LossOfEachPoint(call, 0, 0);
  for (const int axis : {0, 1}) {
    const std::vector<double> before = LossOfEachPoint(call, axis, -kStep);
    const std::vector<double> after = LossOfEachPoint(call, axis, kStep);
    for (size_t i = 0; i < here.size(); ++i) {
      const double left = (here[i] - before[i]) / kStep;
      const double right = (after[i] - here[i]) / kStep;
      ASSERT_NEAR(gradient[2 * i + axis], (left + right) / 2,
                  std::abs(left - right) / 2 + tolerance + 1e-3 * std::abs(left))
          << "point " << i << ", axis " << axis;
    }
  }
}

TEST_P(GradientTest, EveryKernelMatchesTheReference) {
  for (const KernelKey key : FloatingKeys()) {
    std::vector<Call> calls(40);
    for (uint64_t seed = 0; seed < calls.size(); ++seed)
      calls[seed] = RandomBackwardCall(seed, key);
    const std::vector<Gradients> gradients = BackwardTogether(calls);
    for (size_t i = 0; i < calls.size(); ++i) {
      SCOPED_TRACE(Describe(calls[i]));
      if (calls[i].gradient.sources) ExpectSourceGradient(calls[i], gradients[i].sources);
      if (calls[i].gradient.regions) ExpectRegionGradient(calls[i], gradients[i].regions);
    }
  }
}

TEST_P(GradientTest, ManyChannelsOfCropsOfManyTilesMatchTheReference) {
  constexpr int64_t kChannels = 150;
  for (const Layout layout : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
    const Call call = {
        .images = {{20, 30, kChannels, layout,
                    RandomValues(1, ElementType::kFloat32, 600 * kChannels)}},
        .kind = RegionKind::kRotatedBoxes,
        .shape = {2, 5},
        .regions = {15, 10, 60, 25, 10, 9, 9, 8, 6, 70},
        .options = {.padding = Padding::kZeros, .samples = kAutoSamples, .size = Size{9, 11}},
        .output_gradient = RandomValues(2, ElementType::kFloat32, 2 * 9 * 11 * kChannels)};
    ExpectSourceGradient(call, Backward(call).sources);
  }
}

TEST_P(GradientTest, TheRepeatableModeHasTheSameBitsAloneAndInABatch) {
  for (const KernelKey key : FloatingKeys()) {
    std::vector<Call> calls;
    for (uint64_t seed = 100; seed < 120; ++seed) {
      calls.push_back(RandomBackwardCall(seed, key));
      calls.back().gradient.repeatable = true;
    }
    const std::vector<Gradients> together = BackwardTogether(calls);
    for (size_t i = 0; i < calls.size(); ++i) {
      const Gradients alone = Backward(calls[i]);
      EXPECT_TRUE(together[i].source_bytes == alone.source_bytes) << Describe(calls[i]);
      EXPECT_EQ(together[i].regions, alone.regions) << Describe(calls[i]);
    }
  }
}

TEST_P(GradientTest, AGradientThatIsNotFiniteSpoilsOnlyItsOwnPixels) {
  for (const bool repeatable : {false, true}) {
    const Gradients gradients =
        Backward({.images = {{1, 4, 1, Layout::kChannelsLast, {0, 0, 0, 0}}},
                  .kind = RegionKind::kPoints,
                  .shape = {2, 2},
                  .regions = {-0.75, 0, 0.75, 0},
                  .options = {.filter = Filter::kNearest},
                  .gradient = {.repeatable = repeatable},
                  .output_gradient = {INFINITY, 3}});
    EXPECT_FALSE(std::isfinite(gradients.sources[0]));
    EXPECT_THAT(gradients.sources, ::testing::ElementsAre(::testing::_, 0, 0, 3));
  }
}

}  // namespace
}  // namespace gridsnip::testing

// Small inputs that other samplers are known to get wrong.

#include <cmath>
#include <numeric>
#include <vector>

#include "gmock/gmock.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/oracle.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;

using HardCaseTest = BackendTest;
GRIDSNIP_ON_EACH_BACKEND(HardCaseTest);

constexpr Padding kPaddings[] = {Padding::kZeros, Padding::kBorder, Padding::kReflection,
                                 Padding::kCutoff, Padding::kRoi};

// 0, 1, 2 and so on, row by row.
ReferenceImage Counting(int64_t height, int64_t width) {
  ReferenceImage image = {height, width, 1, Layout::kChannelsLast,
                          std::vector<double>(height * width)};
  std::iota(image.values.begin(), image.values.end(), 0);
  return image;
}

Call Points(ReferenceImage image, const std::vector<double>& points, SampleOptions options) {
  return {ElementType::kFloat32,
          {std::move(image)},
          RegionKind::kPoints,
          {std::ssize(points) / 2, 2},
          points,
          std::move(options)};
}

Call Quads(ReferenceImage image, const std::vector<double>& corners, SampleOptions options) {
  return {ElementType::kFloat32,
          {std::move(image)},
          RegionKind::kQuads,
          {std::ssize(corners) / 8, 4, 2},
          corners,
          std::move(options)};
}

// A grid of 8 by 8 equal points, but for one.
Call GridWith(KernelKey key, Padding padding, double x, double y) {
  Call call = {key.source_type,
               {Counting(9, 9)},
               RegionKind::kGrid,
               {1, 8, 8, 2},
               std::vector<double>(128, 0.25),
               {.filter = key.filter, .padding = padding, .fill = 100}};
  call.regions[2 * 19] = x;
  call.regions[2 * 19 + 1] = y;
  return call;
}

TEST_P(HardCaseTest, APointThatIsNotFiniteGivesTheFillValueAndTouchesNoOther) {
  for (const KernelKey key : AllKernelKeys()) {
    for (const Padding padding : kPaddings) {
      std::vector<double> expected = Sample(GridWith(key, padding, 0, 0)).values;
      expected[19] = 100;
      for (const double bad : {NAN, INFINITY, -INFINITY}) {
        EXPECT_EQ(Sample(GridWith(key, padding, bad, 0)).values, expected);
        EXPECT_EQ(Sample(GridWith(key, padding, 0, bad)).values, expected);
      }
    }
  }
}

TEST_P(HardCaseTest, APointThatIsNotFiniteHasNoGradient) {
  for (const Filter filter : {Filter::kBilinear, Filter::kNearest, Filter::kBicubic}) {
    for (const Padding padding : kPaddings) {
      Call call =
          Points(Counting(4, 4), {NAN, 0, 0, INFINITY}, {.filter = filter, .padding = padding});
      call.gradient.regions = true;
      call.output_gradient = {1, 1};
      const Gradients gradients = Backward(call);
      EXPECT_THAT(gradients.sources, Each(0));
      EXPECT_THAT(gradients.regions, Each(0));
    }
  }
}

TEST_P(HardCaseTest, HugePointsGiveFiniteValues) {
  for (const KernelKey key : AllKernelKeys()) {
    for (const Padding padding : kPaddings) {
      for (const double huge : {3e38, -3e38, 67680944.0}) {
        EXPECT_THAT(Sample(GridWith(key, padding, huge, -huge)).values, Each(DoubleNear(50, 60)));
      }
    }
  }
}

TEST_P(HardCaseTest, HalfPrecisionPixelsKeepSinglePrecisionCoordinates) {
  Call call = Points({1, 3840, 1, Layout::kChannelsFirst, std::vector<double>(3840)},
                     {2 * 3799.5 / 3840 - 1, 0}, {});
  call.type = ElementType::kFloat16;
  call.images[0].values[3799] = 1;
  EXPECT_THAT(Sample(call).values, ElementsAre(DoubleNear(1, 2e-3)));
}

TEST_P(HardCaseTest, NearestBreaksTiesToEven) {
  const Call call =
      Points(Counting(2, 4), {-0.5, -0.5, 0.5, -0.5, -0.75, 0}, {.filter = Filter::kNearest});
  EXPECT_THAT(Sample(call).values, ElementsAre(0, 2, 0));
}

TEST_P(HardCaseTest, BicubicPadsEachTapAndIntegersSaturate) {
  Call call = Points(Counting(4, 4), {-0.95, -0.95},
                     {.filter = Filter::kBicubic, .padding = Padding::kBorder});
  EXPECT_THAT(Sample(call).values, ElementsAre(DoubleNear(-0.54, 1e-5)));
  call.type = ElementType::kUint8;
  EXPECT_THAT(Sample(call).values, ElementsAre(0));
}

TEST_P(HardCaseTest, CutoffIsNotZeros) {
  Call call = Points({3, 3, 1, Layout::kChannelsLast, std::vector<double>(9, 1)}, {1.1, 0, 1, -1},
                     {.align_corners = true});
  EXPECT_THAT(Sample(call).values, ElementsAre(DoubleNear(0.9, 1e-6), 1));
  call.options.padding = Padding::kCutoff;
  EXPECT_THAT(Sample(call).values, ElementsAre(0, 1));
}

TEST_P(HardCaseTest, SeventyThousandRegions) {
  Call call = {ElementType::kUint8, {Counting(16, 16)}, RegionKind::kBoxes, {70'000, 4}};
  std::vector<double> expected;
  for (int i = 0; i < 70'000; ++i) {
    const double x = i % 16;
    const double y = i % 13;
    call.regions.insert(call.regions.end(), {x, y, x + 1, y + 1});
    expected.push_back(y * 16 + x);
  }
  EXPECT_EQ(Sample(call).values, expected);
}

TEST_P(HardCaseTest, MoreChannelsThanABlockHasThreads) {
  for (const Layout from : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
    for (const Layout to : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
      const Call call = Quads({5, 6, 1025, from, RandomValues(3, ElementType::kFloat32, 30 * 1025)},
                              {0, 1, 5, 0, 6, 5, 1, 4}, {.size = Size{3, 7}, .output_layout = to});
      EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
    }
  }
}

TEST_P(HardCaseTest, OffsetsPastTwoToThe31InASource) {
  constexpr int64_t kSide = 27'000;
  for (const Layout layout : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
    const ReferenceImage image = {kSide, kSide, 3, layout};
    const SamplePlan plan = Plan({ElementType::kUint8,
                                  {image},
                                  RegionKind::kBoxes,
                                  {1, 4},
                                  {kSide - 3, kSide - 6, kSide - 2, kSide - 2},
                                  {.output_layout = Layout::kChannelsLast}})
                                .value();
    std::byte* pixels = Allocate(3 * kSide * kSide);
    const std::string expected = "twelve bytes";
    for (int i = 0; i < 12; ++i) {
      Copy(pixels + image.Index(kSide - 6 + i / 3, kSide - 3, i % 3), &expected[i], 1);
    }
    const SampleTask task = {.plan = &plan, .sources = {{pixels}}, .output = Allocate(12)};
    Launch({task});
    std::string crop(12, 0);
    Copy(crop.data(), task.output, 12);
    EXPECT_EQ(crop, expected);
  }
}

TEST_P(HardCaseTest, OffsetsPastTwoToThe31InAnOutput) {
  constexpr int64_t kRegions = 33;
  Call call = {ElementType::kUint8, {Counting(1, kRegions)}, RegionKind::kBoxes, {kRegions, 4}};
  for (int x = 0; x < kRegions; ++x) {
    call.regions.insert(call.regions.end(), {x + 0.0, 0, x + 1.0, 1});
  }
  // Mostly padding, which is quick to write.
  call.options = {.size = Size{16, 1}, .padded_width = 1 << 22, .pad = 200};
  const SamplePlan plan = Plan(call, {.max_output_bytes = int64_t{1} << 32}).value();
  std::byte* pixels = Allocate(kRegions);
  for (uint8_t i = 0; i < kRegions; ++i) Copy(pixels + i, &i, 1);
  std::byte* output = Allocate(plan.output_bytes);
  Launch({{.plan = &plan, .sources = {{pixels}}, .output = output}});
  std::array<uint8_t, 2> last_row;
  Copy(last_row.data(), output + plan.output_bytes - (1 << 22), 2);
  EXPECT_THAT(last_row, ElementsAre(kRegions - 1, 200));
}

TEST_P(HardCaseTest, AVeryTallAndAVeryWideCropPackedTogether) {
  for (const int64_t side : {46'341, 65'536}) {
    const Call call = {ElementType::kUint8,
                       {Counting(9, 9)},
                       RegionKind::kBoxes,
                       {2, 4},
                       {1, 0, 2, 9, 0, 3, 9, 4},
                       {.size = std::vector<Size>{{side, 1}, {1, side}}, .packed = true}};
    EXPECT_TRUE(MatchesReference(call, Sample(call)));
  }
}

TEST_P(HardCaseTest, CountsMaySkipSources) {
  const auto constant = [](double value) {
    return ReferenceImage{1, 1, 1, Layout::kChannelsLast, {value}};
  };
  Call call = Points(constant(1), {0, 0, 0, 0, 0, 0}, {});
  call.images = {constant(1), constant(2), constant(3), constant(4)};
  call.counts = {2, 0, 1, 0};
  EXPECT_THAT(Sample(call).values, ElementsAre(1, 1, 3));
  call.counts = {0, 0, 0, 0};
  call.shape = {0, 2};
  call.regions.clear();
  EXPECT_THAT(Sample(call).plan.output_shape, ElementsAre(0, 1));
}

TEST_P(HardCaseTest, AutomaticSamplesAverageStripes) {
  ReferenceImage stripes = Counting(1, 900);
  for (double& value : stripes.values) value = std::fmod(value, 2) * 255;
  const Result result = Sample({ElementType::kUint8,
                                {stripes},
                                RegionKind::kBoxes,
                                {1, 4},
                                {0, 0, 900, 1},
                                {.samples = kAutoSamples, .size = Size{1, 100}}});
  ASSERT_EQ(result.values.size(), 100);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(result.values[i], i % 2 == 0 ? 113 : 142);
}

TEST_P(HardCaseTest, ColumnsPastSixteenBits) {
  const Result result = Sample({ElementType::kFloat32,
                                {Counting(2, 40'000)},
                                RegionKind::kBoxes,
                                {1, 4},
                                {39'990, 0, 40'000, 2}});
  ASSERT_EQ(result.values.size(), 20);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(result.values[i], 39'990 + i % 10 + i / 10 * 40'000);
}

// The source position that the centre of a quad's crop comes from.
Call CentreOf(const std::vector<double>& corners) {
  ReferenceImage positions = {15, 15, 2, Layout::kChannelsLast, {}, /*scale=*/0.01};
  for (int y = 0; y < 15; ++y) {
    for (int x = 0; x < 15; ++x) {
      positions.values.insert(positions.values.end(), {100 * (x + 0.5), 100 * (y + 0.5)});
    }
  }
  return Quads(positions, corners, {.size = Size{1, 1}});
}

TEST_P(HardCaseTest, QuadsThatTripUpHomographySolvers) {
  EXPECT_THAT(Sample(CentreOf({320, 512, 960, 512, 1280, 1024, 0, 1024})).values,
              ElementsAre(DoubleNear(640, 0.01), DoubleNear(682.67, 0.01)));
  EXPECT_THAT(Sample(CentreOf({907, 592, 1421, 1106, 1111, 1416, 597, 902})).values,
              ElementsAre(DoubleNear(1009, 0.01), DoubleNear(1004, 0.01)));
}

TEST_P(HardCaseTest, DegenerateQuadsGiveTheFillValueAndTheRestAreServed) {
  const Result result = Sample(Quads(Counting(2, 2), {100, 100, 200, 100, 200, 200, 100, 100,  //
                                                      0,   0,   2,   0,   2,   2,   0,   2,    //
                                                      0,   0,   100, 0,   30,  30,  0,   100},
                                     {.size = Size{1, 2}, .fill = 7}));
  EXPECT_THAT(result.values, ElementsAre(7, 7, 1, 2, 7, 7));
  EXPECT_THAT(result.plan.degenerate, ElementsAre(0, 2));
}

TEST_P(HardCaseTest, ARegionOfNoHeightHasAFiniteWidth) {
  const Call call = {ElementType::kUint8, {Counting(2, 70)},       RegionKind::kBoxes, {1, 4},
                     {0, 1, 63, 1},       {.size = FixedHeight{8}}};
  const Result result = Sample(call);
  EXPECT_THAT(result.plan.output_shape, ElementsAre(1, 8, 8 * 63, 1));
  EXPECT_TRUE(MatchesReference(call, result));
}

}  // namespace
}  // namespace gridsnip::testing

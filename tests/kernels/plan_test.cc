// What the planner refuses, and in which words.

#include <cmath>
#include <functional>

#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

// Plans two boxes over two images, after one change.
absl::StatusOr<SamplePlan> PlanWith(const std::function<void(Call&)>& change,
                                    const WorkLimits& limits = {}) {
  Call call = {ElementType::kUint8,
               {{20, 30, 3}, {10, 10, 3}},
               RegionKind::kBoxes,
               {2, 4},
               {0, 0, 8, 4, 1, 1, 3, 9},
               {.size = Size{7, 7}},
               {{1, 1}}};
  change(call);
  return Plan(call, limits);
}

#define WITH(...) PlanWith([](Call& call) { __VA_ARGS__; })

TEST(PlanTest, CountsAndIndicesMustNameEachRegionsSource) {
  EXPECT_THAT(WITH(call.counts = {2, 1}), IsInvalid("counts"));
  EXPECT_THAT(WITH(call.counts = {3, -1}), IsInvalid("counts"));
  EXPECT_THAT(WITH(call.counts = {{2}}), IsInvalid("one for each of 2 sources"));
  EXPECT_THAT(WITH(call.images.pop_back(), call.counts = {{1}}), IsInvalid("counts"));
  EXPECT_THAT(WITH(call.counts.reset()), IsInvalid("expected counts or indices"));
  EXPECT_THAT(WITH(call.indices = {0, 1}), IsInvalid("both counts and indices"));
  EXPECT_THAT(WITH(call.counts.reset(), call.indices = {0, -1}), IsInvalid("indices[1] is -1"));
  EXPECT_THAT(WITH(call.counts.reset(), call.indices = {2, 0}), IsInvalid("indices[0] is 2"));
  EXPECT_THAT(WITH(call.images.clear()), IsInvalid("no source"));
}

TEST(PlanTest, RegionsMustBeFiniteAndOfTheirKindsShape) {
  EXPECT_THAT(WITH(call.regions[5] = NAN), IsInvalid("region 1"));
  EXPECT_THAT(WITH(call.regions[0] = INFINITY, call.options.size = {}), IsInvalid("region 0"));
  EXPECT_THAT(WITH(call.kind = RegionKind::kQuads), IsInvalid("is [2,4]; expected [N,4,2]"));
  EXPECT_THAT(WITH(call.shape = {-2, 4}), IsInvalid("[-2,4]"));
}

TEST(PlanTest, HugeWorkIsRefused) {
  EXPECT_THAT(
      WITH(call.regions = {0, 0, 1e6, 1e6, 0, 0, 1, 1}, call.options.samples = kAutoSamples),
      IsPastLimit("region 0"));
  EXPECT_THAT(WITH(call.regions[4] = -3e38, call.regions[6] = 3e38), IsInvalid("region 1"));
  EXPECT_THAT(WITH(call.regions[6] = 1e14, call.images[1].scale = 1e30), IsInvalid("region 1"));
  EXPECT_THAT(WITH(call.options.samples = 257), IsPastLimit("the limit is 256"));
  EXPECT_THAT(WITH(call.options.size = Size{20'000, 20'000}), IsPastLimit("--max-reply-bytes"));
  EXPECT_THAT(WITH(call.options.size = Size{int64_t{1} << 62, 4}), IsPastLimit("pixels a side"));
  EXPECT_THAT(WITH(call.options.size = Size{2000, 2000}, call.options.samples = 256),
              IsPastLimit("--max-samples"));
  EXPECT_THAT(PlanWith([](Call&) {}, {.max_regions = 1}), IsPastLimit("--max-regions"));
}

TEST(PlanTest, OptionsMustMakeSense) {
  EXPECT_THAT(WITH(call.type = ElementType::kInt32), IsInvalid("int32"));
  EXPECT_THAT(WITH(call.images[1].width = 0), IsInvalid("sources[1]"));
  EXPECT_THAT(WITH(call.images[1].scale = 0), IsInvalid("sources[1].scale"));
  EXPECT_THAT(WITH(call.images[1].layout = Layout::kChannelsFirst), IsInvalid("output_layout"));
  EXPECT_THAT(WITH(call.options.size = Size{0, 7}), IsInvalid("size is 0 high"));
  EXPECT_THAT(WITH(call.options.padded_width = 6), IsInvalid("padded_width is 6"));
  EXPECT_THAT(WITH(call.options.mean = {1, 2}), IsInvalid("mean has 2 values"));
  EXPECT_THAT(WITH(call.options.stddev = {1, 0, 1}), IsInvalid("stddev[1] is 0"));
  EXPECT_THAT(WITH(call.options.channel_order = {0, 0, 1}), IsInvalid("channel_order[1] is 0"));
  EXPECT_THAT(WITH(call.options.pad = -1), IsInvalid("pad is -1"));
  EXPECT_THAT(WITH(call.options.fill = NAN), IsInvalid("fill"));
}

TEST(PlanTest, NormalisedIntegersBecomeFloat32) {
  EXPECT_EQ(WITH(call.options.mean = {1})->output_type, ElementType::kFloat32);
  EXPECT_EQ(WITH(call.options.channel_order = {2, 1, 0})->output_type, ElementType::kUint8);
}

TEST(PlanTest, GradientsNeedFloatingTypesAndListedCoordinates) {
  EXPECT_THAT(PlanGradient(*WITH(call.type = ElementType::kUint8), {}), IsInvalid("floating"));
  EXPECT_THAT(PlanGradient(*WITH(call.type = ElementType::kFloat16), {.regions = true}),
              IsInvalid("boxes do not"));
}

}  // namespace
}  // namespace gridsnip::testing

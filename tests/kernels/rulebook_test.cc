#include "gridsnip/kernels/cpu/rulebook.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "gridsnip/tests/kernels/random_voxels.h"
#include "gridsnip/tests/kernels/voxel_backend.h"
#include "gridsnip/tests/kernels/voxel_oracle.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::Lt;

constexpr int32_t kMost = std::numeric_limits<int32_t>::max();

VoxelOptions Submanifold(const Shape& spatial_shape) {
  return {.kernel_size = {3}, .submanifold = true, .spatial_shape = spatial_shape};
}

VoxelOptions Halving(const Shape& spatial_shape) {
  return {.kernel_size = {3}, .spatial_shape = spatial_shape, .stride = {2}, .padding = {1}};
}

using RulebookTest = VoxelBackendTest;
GRIDSNIP_ON_EACH_BACKEND(RulebookTest);

TEST_P(RulebookTest, EveryKernelGivesARulebookWorkedOutByHand) {
  const BuiltRulebook built =
      Build({2,
             {0, 0, 3, 0, 0, 0, 0, 0, 1},
             {.kernel_size = {1, 3}, .spatial_shape = {1, 4}, .stride = {2}, .padding = {0, 1}}});
  EXPECT_OK(built.status);
  EXPECT_THAT(built.outputs, ElementsAre(0, 0, 0, 0, 0, 1));
  EXPECT_THAT(built.neighbours, ElementsAre(-1, 2, 1, -1, 2, 0));
}

TEST_P(RulebookTest, RandomCallsMatchTheDefinition) {
  for (int seed = 0; seed < 120; ++seed) {
    const VoxelCall call = RandomVoxelCall(seed);
    EXPECT_TRUE(MatchesPlain(call, Build(call))) << ", seed " << seed;
  }
}

TEST_P(RulebookTest, TasksShareALaunch) {
  std::vector<VoxelCall> calls = {{3, {}, Submanifold({})}, {2, {}, Halving({4})}};
  for (int seed = 1000; seed < 1013; ++seed) calls.push_back(RandomVoxelCall(seed));
  std::swap(calls[1], calls[6]);
  const std::vector<BuiltRulebook> built = BuildTogether(calls);
  for (size_t i = 0; i < calls.size(); ++i) {
    EXPECT_TRUE(MatchesPlain(calls[i], built[i])) << ", task " << i;
  }
}

TEST_P(RulebookTest, TensOfThousandsOfVoxelsMatchTheDefinition) {
  Dice dice(1);
  const std::vector<int32_t> cells = RandomCells(dice, {2, 11, 60, 70}, 0.25);
  // The last has more pairs than the CPU sorts at once.
  for (const VoxelCall& call :
       {VoxelCall{3, cells, Submanifold({11, 60, 70})}, VoxelCall{3, cells, Halving({11, 60, 70})},
        VoxelCall{2,
                  RandomCells(dice, {1, 150, 150}, 0.8),
                  {.kernel_size = {8}, .spatial_shape = {150}}}}) {
    EXPECT_TRUE(MatchesPlain(call, Build(call)));
  }
}

TEST_P(RulebookTest, AHugeVolumeTakesLittleMemory) {
  constexpr int32_t kSide = 1 << 30;
  const std::vector<int32_t> last_cells = {23, 40, 1599, 1407, 0, 0, 0, 0, 23, 40, 1598, 1407};
  const std::vector<int32_t> corners = {6, kSide - 1, kSide - 1, 0, 0, 0, 6, kSide - 2, kSide - 1};
  for (const VoxelCall& call :
       {VoxelCall{3, last_cells, Submanifold({41, 1600, 1408})},
        VoxelCall{3, last_cells, Halving({41, 1600, 1408})},
        VoxelCall{3, last_cells, {.kernel_size = {3}, .spatial_shape = {41, 1600, 1408}}},
        VoxelCall{2, corners, Submanifold({kSide})},
        VoxelCall{2, corners, {.kernel_size = {3}, .spatial_shape = {kSide}, .padding = {1}}},
        VoxelCall{2, {kMost, 1, 1, kMost - 1, 1, 1}, Halving({4})}}) {
    EXPECT_TRUE(MatchesPlain(call, Build(call)));
  }
}

TEST_P(RulebookTest, WithNoSpatialShapeCoordinatesDoNotWrapAround) {
  constexpr int32_t kLeast = -kMost - 1;
  const VoxelCall call = {
      3,
      {0, 0,     0, kMost, 0, 0,  0,  kLeast, 0, 0, 0, kMost - 1, 0, kLeast, 5, 5,
       0, kMost, 5, 5,     0, -1, -1, -1,     0, 0, 0, 0,         1, 0,      0, 1},
      Submanifold({})};
  EXPECT_TRUE(MatchesPlain(call, Build(call)));
}

TEST_P(RulebookTest, ABadVoxelIsReported) {
  for (const VoxelOptions& options : {Submanifold({4, 5}), Halving({4, 5})}) {
    const auto build = [&](int32_t batch, int32_t y, int32_t x) {
      return Build({2, {0, 1, 1, 0, 3, 4, batch, y, x}, options});
    };
    const BuiltRulebook repeated = build(0, 1, 1);
    EXPECT_THAT(repeated.status, IsInvalid("expected no repeats"));
    EXPECT_THAT(repeated.neighbours, Each(AllOf(Ge(-1), Lt(3))));
    for (const BuiltRulebook& outside : {build(-1, 1, 2), build(0, 4, 4), build(0, 3, 5),
                                         build(0, -1, 0), build(0, kMost, -kMost - 1)}) {
      EXPECT_THAT(outside.status, IsInvalid(OnCuda() ? "voxel 2" : "coordinates[2]"));
      EXPECT_THAT(outside.neighbours, Each(AllOf(Ge(-1), Lt(2))));
    }
  }
  EXPECT_THAT(Build({2, std::vector<int32_t>(3 * 3000, 1), Halving({4})}).status,
              IsInvalid("expected no repeats"));
  EXPECT_THAT(Build({2, {8, 0, 0}, {.kernel_size = {1}, .spatial_shape = {1 << 30}}}).status,
              IsInvalid("batch index"));
}

TEST_P(RulebookTest, ABadVoxelSparesOtherTasks) {
  const VoxelCall good = RandomVoxelCall(4);
  const auto built = BuildTogether({{2, {0, 9, 9}, Halving({4})}, good});
  EXPECT_THAT(built[0].status, IsInvalid("spatial_shape"));
  EXPECT_TRUE(MatchesPlain(good, built[1]));
}

TEST(RulebookPlanTest, BadOptionsAreRefused) {
  const auto plan = [](const VoxelOptions& options) { return PlanRulebook({10, 4}, options); };
  EXPECT_THAT(PlanRulebook({10, 2}, Submanifold({})), IsInvalid("expected [N,3] or [N,4]"));
  EXPECT_THAT(plan({.submanifold = true}), IsInvalid("kernel_size is missing"));
  EXPECT_THAT(plan({{3, 3}, true}), IsInvalid("kernel_size is [3,3]"));
  EXPECT_THAT(plan({{3, 2, 3}, true}), IsInvalid("odd"));
  EXPECT_THAT(plan({{3}, true, {}, {2}}), IsInvalid("stride is [2]"));
  EXPECT_THAT(plan({{3}, true, {}, {}, {2}}), IsInvalid("padding is [2]"));
  EXPECT_THAT(plan({{3}}), IsInvalid("spatial_shape is missing"));
  EXPECT_THAT(plan({{3}, false, {8, 2, 8}}), IsInvalid("spatial_shape[1] is 2"));
  EXPECT_THAT(plan({{3}, false, {8}, {0}}), IsInvalid("stride[0] is 0"));
  EXPECT_THAT(plan({{3}, false, {8}, {}, {0, -1, 0}}), IsInvalid("padding[1] is -1"));
}

TEST(RulebookPlanTest, HugeWorkIsRefused) {
  EXPECT_THAT(PlanRulebook({10, 4}, {{101}, true}), IsPastLimit("taps"));
  EXPECT_THAT(PlanRulebook({10, 4}, Halving({1 << 30})), IsPastLimit("volume"));
  EXPECT_THAT(PlanRulebook({1 << 30, 4}, Submanifold({})), IsPastLimit("--max-reply-bytes"));
  const RulebookPlan plan = PlanRulebook({1, 3}, {{9}, false, {100}}).value();
  const int32_t voxel[] = {0, 50, 50};
  EXPECT_THAT(cpu::OutputVoxels(plan, voxel, {.max_output_bytes = 81 * 81 * 4 - 1}),
              IsPastLimit("--max-reply-bytes"));
}

TEST(RulebookPlanTest, TheOutputShapeIsThatOfADenseConvolution) {
  EXPECT_THAT(PlanRulebook({0, 4}, Halving({41, 1600, 1408}))->output_spatial_shape,
              ElementsAre(21, 800, 704));
}

}  // namespace
}  // namespace gridsnip::testing

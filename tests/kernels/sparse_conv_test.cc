#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "gridsnip/tests/kernels/random_voxels.h"
#include "gridsnip/tests/kernels/voxel_backend.h"
#include "gridsnip/tests/kernels/voxel_oracle.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using enum ElementType;

constexpr int32_t kMost = std::numeric_limits<int32_t>::max();

SparseCall RandomSparse(Dice& dice, const Layer& layer, int64_t inputs, int64_t outputs,
                        double fill = 0.4, bool inverse = false) {
  const int64_t taps = ByteSize("", kUint8, layer.kernel).value();
  return RandomLayerCall(dice, layer, RandomNeighbours(dice, taps, inputs, outputs, fill), inputs,
                         inverse);
}

using SparseConvTest = VoxelBackendTest;
GRIDSNIP_ON_EACH_BACKEND(SparseConvTest);

TEST_P(SparseConvTest, ASubmanifoldConvolutionKeepsItsBias) {
  const BuiltRulebook built = Build({3, {0, 4, 4, 4}, {.kernel_size = {3}, .submanifold = true}});
  for (const ElementType type : kFloatingTypes) {
    SparseCall call = {.spec = {type, {1, 1}, {3, 3, 3, 1, 1}, Shape{1}, false, {27, 1}},
                       .features = {1},
                       .filters = std::vector<double>(27, 100),
                       .bias = {5},
                       .rulebook = built.neighbours};
    call.spec.submanifold = true;
    call.filters[13] = 2;
    Dice dice(1);
    EXPECT_THAT(Convolve(call).values, ElementsAre(7));
    EXPECT_THAT(Convolve(AsPairs(dice, call)).values, ElementsAre(7));
  }
}

TEST_P(SparseConvTest, NoOutputsGiveAnEmptyResult) {
  Dice dice(2);
  const VoxelOptions options = {
      .kernel_size = {3}, .spatial_shape = {8, 200, 200}, .stride = {2}, .padding = {0, 1, 1}};
  for (const VoxelCall& voxels : {VoxelCall{3, {}, options}, {3, {0, 7, 153, 142}, options}}) {
    const BuiltRulebook built = Build(voxels);
    EXPECT_OK(built.status);
    const SparseCall call =
        RandomLayerCall(dice, {kFloat16, {3, 3, 3}, 4, 16}, built.neighbours, voxels.count());
    for (const SparseResult& result : {Convolve(call), Convolve(AsPairs(dice, call))}) {
      EXPECT_OK(result.status);
      EXPECT_THAT(result.shape, ElementsAre(0, 16));
    }
  }
}

TEST_P(SparseConvTest, EveryKernelMatchesThePlainSum) {
  Dice dice(3);
  for (const ElementType type : kFloatingTypes) {
    for (const int64_t channels : {16, 32, 64, 128}) {
      const SparseCall call = RandomSparse(dice, {type, {3, 3}, 32, channels}, 150, 140);
      EXPECT_TRUE(MatchesPlain(call, Convolve(call)));
    }
    const SparseCall odd = AsPairs(dice, RandomSparse(dice, {type, {3, 3}, 21, 7}, 150, 140));
    EXPECT_TRUE(MatchesPlain(odd, Convolve(odd)));
  }
}

TEST_P(SparseConvTest, AnyNumberOfChannelsWorks) {
  Dice dice(4);
  const Shape channels = {1, 4, 5, 8, 16, 24, 32, 64, 100, 128, 130, 256};
  for (const ElementType type : kFloatingTypes) {
    for (size_t i = 0; i < channels.size(); ++i) {
      for (const size_t shift : {0, 5, 7}) {
        const Layer layer = {type, {2, 3}, channels[i], channels[(i + shift) % channels.size()]};
        const SparseCall call = RandomSparse(dice, layer, 90, dice.Whole(100, 300));
        EXPECT_TRUE(MatchesPlain(call, Convolve(call)));
      }
    }
  }
}

TEST_P(SparseConvTest, RandomCallsMatchThePlainSum) {
  for (int seed = 0; seed < 160; ++seed) {
    Dice dice(seed);
    const auto channels = [&] { return dice.OneIn(2) ? 8 * dice.Whole(1, 6) : dice.Whole(1, 70); };
    const auto voxels = [&] { return dice.Pick({0, 1, 2, 31, 33, 128, 129, 257, 513}); };
    const Layer layer = {
        kFloatingTypes[seed % 4],
        dice.Pick<Shape>({{1, 1}, {3, 3}, {2, 2, 2}, {3, 1, 1}, {3, 3, 3}, {3, 3, 3}, {5, 7}}),
        channels(), channels()};
    const int64_t inputs = voxels();
    const int64_t outputs = voxels();
    SparseCall call =
        RandomSparse(dice, layer, inputs, outputs, dice.Pick({0.01, 0.3, 1.0}), seed / 4 % 2 == 1);
    if (seed / 8 % 2 == 1) call = AsPairs(dice, call);
    call.skew = dice.Pick({0, 0, 0, 1, 2});
    EXPECT_TRUE(MatchesPlain(call, Convolve(call))) << "seed " << seed;
  }
}

TEST_P(SparseConvTest, OneInputMayFeedEveryOutputThroughOneTap) {
  Dice dice(5);
  const SparseCall call =
      RandomLayerCall(dice, {kFloat32, {1, 2}, 8, 8}, std::vector<int32_t>(2 * 300, 1), 2);
  EXPECT_TRUE(MatchesPlain(call, Convolve(AsPairs(dice, call))));
}

TEST_P(SparseConvTest, TensOfThousandsOfOutputsAreRightAndKeepTheirBits) {
  Dice dice(6);
  for (const Layer& layer : std::vector<Layer>{{kFloat16, {3, 3, 3}, 32, 64},
                                               {kBfloat16, {3, 3}, 32, 128},
                                               {kFloat32, {3, 3, 3}, 16, 32},
                                               {kFloat64, {3, 3}, 5, 16}}) {
    const SparseCall call = RandomSparse(dice, layer, 15'000, 20'011, 0.3);
    const SparseResult result = Convolve(call);
    EXPECT_TRUE(MatchesPlain(call, result));
    EXPECT_TRUE(Convolve(AsPairs(dice, call)).bytes == result.bytes) << Describe(call);
  }
}

TEST_P(SparseConvTest, TasksThatShareALaunchKeepTheirBits) {
  Dice dice(7);
  for (const ElementType type : kFloatingTypes) {
    // These numbers of output channels all run one CUDA kernel.
    std::vector<SparseCall> calls = {RandomSparse(dice, {type, {3, 3}, 16, 32}, 9, 0),
                                     RandomSparse(dice, {type, {3, 3}, 16, 32}, 200, 300),
                                     RandomSparse(dice, {type, {2, 2, 2}, 5, 17}, 40, 1),
                                     RandomSparse(dice, {type, {3, 3}, 16, 32}, 500, 129),
                                     RandomSparse(dice, {type, {1, 3}, 70, 24}, 50, 600)};
    calls[0].filters = calls[3].filters = calls[1].filters;
    const std::vector<SparseResult> results = ConvolveTogether(calls);
    for (size_t i = 0; i < calls.size(); ++i) {
      EXPECT_TRUE(MatchesPlain(calls[i], results[i])) << "task " << i;
      EXPECT_TRUE(Convolve(calls[i]).bytes == results[i].bytes) << Describe(calls[i]);
    }
  }
}

TEST_P(SparseConvTest, NanReachesOnlyTheOutputsThatItsVoxelFeeds) {
  Dice dice(8);
  for (const ElementType type : kFloatingTypes) {
    for (const int64_t channels : {5, 16}) {
      SparseCall call = RandomSparse(dice, {type, {3, 3}, channels, channels}, 60, 150, 1);
      call.spec.relu = true;
      call.features[0] = call.features[7 * channels] = NAN;
      const SparseResult result = Convolve(call);
      EXPECT_TRUE(MatchesPlain(call, result));
      EXPECT_TRUE(std::ranges::any_of(result.values, [](double x) { return std::isnan(x); }));
    }
  }
}

// Three inputs and four outputs, under two taps.
SparseCall SmallCall(Dice& dice, ElementType type, bool inverse = false) {
  return RandomLayerCall(dice, {type, {1, 2}, 8, 8}, {0, 1, -1, 2, 2, -1, 0, 1}, 3, inverse);
}

TEST_P(SparseConvTest, ANeighbourOutOfRangeIsReportedAndLeftOut) {
  Dice dice(9);
  for (const ElementType type : {kFloat16, kFloat32}) {
    for (const bool inverse : {false, true}) {
      for (const int32_t bad : {3, -2, kMost, -kMost - 1}) {
        SparseCall call = SmallCall(dice, type, inverse);
        call.rulebook[6] = bad;
        const SparseResult result = Convolve(call);
        EXPECT_THAT(result.status, IsInvalid(OnCuda() ? "under tap 1" : "neighbours[1,2]")) << bad;
        EXPECT_TRUE(!OnCuda() || SumsMatchPlain(call, result)) << Describe(call);
      }
    }
  }
}

TEST_P(SparseConvTest, APairOrCountOutOfRangeIsReportedAndLeftOut) {
  Dice dice(10);
  for (const bool inverse : {false, true}) {
    const auto expect = [&](const std::function<void(SparseCall&)>& spoil, const char* words) {
      SparseCall call = AsPairs(dice, SmallCall(dice, kFloat32, inverse));
      spoil(call);
      const SparseResult result = Convolve(call);
      EXPECT_THAT(result.status, IsInvalid(words)) << Describe(call);
      EXPECT_TRUE(!OnCuda() || SumsMatchPlain(call, result)) << Describe(call);
    };
    for (const auto& [row, bad] : std::vector<std::pair<int, int32_t>>{
             {0, 3}, {0, -1}, {0, kMost}, {1, 4}, {1, -1}, {1, -kMost - 1}}) {
      const auto spoil = [&](SparseCall& call) {
        call.rulebook[(2 + row) * call.spec.rulebook_shape[2]] = bad;
      };
      expect(spoil, OnCuda() ? "a pair of tap 1" : "pairs[1,");
    }
    for (const int32_t bad : {-1, 7, kMost}) {
      expect([&](SparseCall& call) { call.counts[1] = bad; }, "counts[1]");
    }
  }
}

TEST_P(SparseConvTest, AnOutputTwiceUnderOneTapIsReportedAndSparesOtherTasks) {
  Dice dice(11);
  SparseCall pairs = AsPairs(dice, SmallCall(dice, kFloat32));
  const int64_t outputs = 3 * pairs.spec.rulebook_shape[2];
  pairs.rulebook[outputs] = pairs.rulebook[outputs + 1];
  SparseCall inverse = SmallCall(dice, kFloat32, true);
  inverse.rulebook[5] = 0;
  const SparseCall good = SmallCall(dice, kFloat32);
  const auto results = ConvolveTogether({pairs, inverse, AsPairs(dice, inverse), good});
  for (int i = 0; i < 3; ++i) EXPECT_THAT(results[i].status, IsInvalid("twice under tap 1")) << i;
  EXPECT_TRUE(MatchesPlain(good, results[3]));
}

absl::StatusOr<SparseConvPlan> PlanWith(const std::function<void(SparseConvSpec&)>& change,
                                        const WorkLimits& limits = {}) {
  SparseConvSpec spec = {kFloat32, {10, 4}, {3, 3, 4, 8}, Shape{8}, false, {9, 2, 5}, Shape{9}, 7};
  change(spec);
  return PlanSparseConv(spec, limits);
}

#define WITH(...) PlanWith([](SparseConvSpec& spec) { __VA_ARGS__; })

TEST(SparseConvPlanTest, ShapesMustAgree) {
  EXPECT_THAT(WITH(spec.type = kInt32), IsInvalid("features is int32"));
  EXPECT_THAT(WITH(spec.features_shape = {10}), IsInvalid("expected [N,Cin]"));
  EXPECT_THAT(WITH(spec.features_shape = {10, 5}), IsInvalid("expected [k...,5,Cout]"));
  EXPECT_THAT(WITH(spec.filters_shape = {9, 4, 8}), IsInvalid("filters has shape [9,4,8]"));
  EXPECT_THAT(WITH(spec.filters_shape[0] = 0), IsInvalid("no dimension of 0"));
  EXPECT_THAT(WITH(spec.bias_shape = Shape{4}), IsInvalid("bias has shape [4]"));
  EXPECT_THAT(WITH(spec.rulebook_shape = {8, 2, 5}), IsInvalid("expected [9,2,M]"));
  EXPECT_THAT(WITH(spec.counts_shape.reset()), IsInvalid("expected [9,M]"));
  EXPECT_THAT(WITH(spec.counts_shape = Shape{8}), IsInvalid("counts has shape [8]"));
  EXPECT_THAT(WITH(spec.outputs.reset()), IsInvalid("outputs is missing"));
  EXPECT_THAT(WITH(spec.outputs = -1), IsInvalid("outputs is -1"));
  EXPECT_THAT(WITH(spec.submanifold = true), IsInvalid("expected 10"));
  EXPECT_THAT(WITH(spec.counts_shape.reset(), spec.rulebook_shape = {9, 5}, spec.inverse = true),
              IsInvalid("expected [9,10]"));
}

TEST(SparseConvPlanTest, HugeWorkIsRefused) {
  EXPECT_THAT(WITH(spec.outputs = kMost), IsPastLimit("--max-reply-bytes"));
  EXPECT_THAT(WITH(spec.outputs = int64_t{1} << 40), IsPastLimit("outputs"));
  EXPECT_THAT(WITH(spec.filters_shape = {200, 200, 4, 8}), IsPastLimit("taps"));
  EXPECT_THAT(PlanWith([](SparseConvSpec&) {}, {.max_multiply_adds = 7 * 9 * 4 * 8 - 1}),
              IsPastLimit("--max-multiply-adds"));
}

}  // namespace
}  // namespace gridsnip::testing

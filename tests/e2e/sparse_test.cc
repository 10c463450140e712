// BuildRulebook and SparseConv through the real server.
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "gridsnip/client/batch_norm.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/e2e/dense_conv.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "gridsnip/tests/e2e/shared_launches.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using enum ElementType;

constexpr ElementType kFloatingTypes[] = {kFloat16, kBfloat16, kFloat32, kFloat64};

const VoxelOptions kSubmanifold = {{3, 3, 3}, true, {6, 9, 11}};
const VoxelOptions kHalving = {{3, 3, 3}, false, {7, 10, 13}, {2}, {1}};

std::vector<VoxelOptions> EveryWindow() {
  return {kSubmanifold,
          kHalving,
          {.kernel_size = {1, 5, 3},
           .submanifold = true,
           .spatial_shape = {3, 12, 9},
           .dilation = {1, 2, 3}},
          {.kernel_size = {3, 3}, .submanifold = true, .spatial_shape = {17, 14}},
          {.kernel_size = {1, 1}, .spatial_shape = {12, 15}},
          {.kernel_size = {2, 2, 2}, .spatial_shape = {8, 9, 8}, .stride = {2}},
          {.kernel_size = {3, 1, 1}, .spatial_shape = {5, 9, 9}, .stride = {2, 1, 1}},
          {{2, 3}, false, {21, 19}, {3, 2}, {0, 4}, {2, 3}}};
}

Tensor Widened(const Tensor& tensor) { return Tensor::Of(tensor.shape, tensor.Values<int64_t>()); }

// One voxel with feature 1, under a filter whose taps are 0, 1, 2 and so on.
SparseConvRequest OneVoxel(std::vector<int32_t> voxel, const VoxelOptions& options) {
  std::vector<float> taps(27);
  std::iota(taps.begin(), taps.end(), 0.0F);
  return {.features = Tensor::Of<float>({1, 1}, {1}),
          .filters = Tensor::Of({3, 3, 3, 1, 1}, std::move(taps)),
          .rulebook = VoxelSet{Tensor::Of({1, 4}, std::move(voxel)), options}};
}

class SparseTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override {
    return {"--max-reply-bytes=16MiB", "--max-multiply-adds=2000000000"};
  }

  void ExpectServed(const Wiring& wiring, const SparseConvRequest& layer) {
    ASSERT_OK_AND_ASSIGN(const SparseConvReply reply, client.SparseConv(layer));
    ExpectConvolved(wiring, layer, reply.output);
    EXPECT_THAT(reply.stats.device, ::testing::StartsWith(GetParam()));
    ASSERT_EQ(reply.output_voxels.has_value(), std::holds_alternative<VoxelSet>(layer.rulebook));
    if (reply.output_voxels) ExpectOutputs(wiring, *reply.output_voxels);
  }

  static void ExpectOutputs(const Wiring& wiring, const VoxelOutputs& outputs) {
    EXPECT_EQ(outputs.spatial_shape, wiring.output_shape);
    EXPECT_EQ(outputs.coordinates.type, kInt32);
    EXPECT_THAT(outputs.coordinates.shape,
                ElementsAre(wiring.outputs, 1 + wiring.output_shape.size()));
    EXPECT_EQ(outputs.coordinates.Values<int64_t>(), wiring.output_coordinates);
  }
};
GRIDSNIP_ON_EACH_DEVICE(SparseTest);

TEST_P(SparseTest, EveryWindowAndTypeAgreesWithADenseConvolution) {
  int seed = 0;
  for (const VoxelOptions& window : EveryWindow()) {
    for (const ElementType type : kFloatingTypes) {
      SCOPED_TRACE(++seed);
      VoxelSet voxels = RandomVoxels(window, 100 + 3 * seed, seed);
      if (seed % 3 == 0) voxels.coordinates = Widened(voxels.coordinates);
      SparseConvRequest layer = RandomLayer(voxels, type, 4 + seed % 2, 16 + seed % 3, seed);
      layer.relu = seed % 5 < 2;
      if (seed % 7 == 0) layer.bias.reset();
      ExpectServed(Wiring(voxels), layer);
    }
  }
}

TEST_P(SparseTest, AnyNumberOfChannelsIsServed) {
  const VoxelSet voxels = RandomVoxels(kSubmanifold, 140, 1);
  const Wiring wiring(voxels);
  for (const auto& [in, out] :
       {std::pair(1, 1), {16, 32}, {64, 64}, {128, 128}, {33, 7}, {1025, 3}, {3, 1025}}) {
    for (const ElementType type : kFloatingTypes) {
      SCOPED_TRACE(absl::StrCat(in, " to ", out, " in ", Name(type)));
      ExpectServed(wiring, RandomLayer(voxels, type, in, out, in));
    }
  }
}

TEST_P(SparseTest, ServesSeventyThousandVoxels) {
  const VoxelSet voxels = RandomVoxels({{3, 3}, false, {400, 300}, {2}, {1}}, 70'000, 1);
  ExpectServed(Wiring(voxels), RandomLayer(voxels, kFloat16, 4, 16, 1));
}

TEST_P(SparseTest, EveryFormOfRulebookGivesTheSameBits) {
  int seed = 0;
  for (const VoxelOptions& window : EveryWindow()) {
    SCOPED_TRACE(++seed);
    const VoxelSet voxels = RandomVoxels(window, 150, seed);
    const Wiring wiring(voxels);
    ASSERT_OK_AND_ASSIGN(const BuildRulebookReply built, client.BuildRulebook({voxels}));
    EXPECT_THAT(built.neighbours.shape, ElementsAre(wiring.taps, wiring.outputs));
    EXPECT_EQ(built.neighbours.Values<int64_t>(), wiring.Neighbours());
    ExpectOutputs(wiring, built.output_voxels);

    SparseConvRequest layer = RandomLayer(voxels, kFloatingTypes[seed % 4], 5, 8, seed);
    ASSERT_OK_AND_ASSIGN(const SparseConvReply expected, client.SparseConv(layer));
    const IndexPairs listed = wiring.Pairs();
    layer.submanifold = window.submanifold;
    if (!window.submanifold) layer.outputs = wiring.outputs;
    for (const auto& rulebook : std::vector<decltype(layer.rulebook)>{
             NeighbourTable{built.neighbours}, NeighbourTable{Widened(built.neighbours)}, listed,
             IndexPairs{Widened(listed.pairs), Widened(listed.counts)}}) {
      layer.rulebook = rulebook;
      ASSERT_OK_AND_ASSIGN(const SparseConvReply reply, client.SparseConv(layer));
      EXPECT_TRUE(reply.output.bytes == expected.output.bytes) << "form " << rulebook.index();
    }
  }
}

TEST_P(SparseTest, OneRulebookServesALayerAndItsInverse) {
  int seed = 0;
  for (const VoxelOptions& window : EveryWindow()) {
    SCOPED_TRACE(++seed);
    const VoxelSet voxels = RandomVoxels(window, 120, seed);
    const Wiring wiring(voxels);
    const ElementType type = kFloatingTypes[seed % 4];
    ASSERT_OK_AND_ASSIGN(const BuildRulebookReply built, client.BuildRulebook({voxels}));
    SparseConvRequest down = RandomLayer(voxels, type, 4, 16, seed);
    down.rulebook = NeighbourTable{built.neighbours};
    ExpectServed(wiring, down);

    SparseConvRequest up = RandomLayer(voxels, type, 16, 5, 100 + seed);
    up.features = client.SparseConv(down).value().output;
    up.inverse = true;
    up.outputs = wiring.inputs;
    up.rulebook = down.rulebook;
    ExpectServed(wiring.Transposed(), up);
    up.rulebook = wiring.Pairs();
    ExpectServed(wiring.Transposed(), up);
  }
}

// One input feeds two outputs through a tap, the centre is not the identity, and an output has
// none.
TEST_P(SparseTest, PairsNeedNotComeFromAnyWindow) {
  ASSERT_OK_AND_ASSIGN(
      const SparseConvReply reply,
      client.SparseConv({.features = Tensor::Of<float>({3, 1}, {1, 2, 3}),
                         .filters = Tensor::Of<float>({1, 3, 1, 1}, {10, 100, 1000}),
                         .bias = Tensor::Of<float>({1}, {0.5}),
                         .rulebook = IndexPairs{Tensor::Of<int32_t>({3, 2, 2}, {2, 2, 0, 1,    //
                                                                                1, -1, 0, -1,  //
                                                                                99, 99, 99, 99}),
                                                Tensor::Of<int32_t>({3}, {2, 1, 0})},
                         .submanifold = true}));
  EXPECT_THAT(reply.output.Values<float>(), ElementsAre(230.5, 30.5, 0.5));
}

TEST_P(SparseTest, AFoldedBatchNormEqualsOneThatFollows) {
  const VoxelSet voxels = RandomVoxels(kHalving, 200, 1);
  SparseConvRequest layer = RandomLayer(voxels, kFloat32, 4, 3, 1);
  const std::vector<double> weight = {2, -0.5, 1}, bias = {0.25, 1, -1};
  const std::vector<double> mean = {1, -2, 0.5}, variance = {4, 0.25, 0};
  const std::vector<double> sums = Convolve(Wiring(voxels), layer).values;
  ASSERT_OK_AND_ASSIGN(const FoldedLayer folded,
                       FoldBatchNorm(layer.filters, layer.bias,
                                     {Tensor::Of({3}, weight), Tensor::Of({3}, bias),
                                      Tensor::Of({3}, mean), Tensor::Of({3}, variance), 0.01}));
  layer.filters = folded.filters;
  layer.bias = folded.bias;
  layer.relu = true;
  ASSERT_OK_AND_ASSIGN(const SparseConvReply reply, client.SparseConv(layer));
  std::vector<double> expected(sums.size());
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t c = i % 3;
    const double normal = (sums[i] - mean[c]) / std::sqrt(variance[c] + 0.01);
    expected[i] = std::max(normal * weight[c] + bias[c], 0.0);
  }
  EXPECT_THAT(reply.output.Values<double>(),
              ::testing::Pointwise(::testing::DoubleNear(1e-4), expected));
}

TEST_P(SparseTest, ASubmanifoldConvolutionKeepsItsBiasWhereverTheVoxelLies) {
  for (const int32_t at : {0, -7, INT32_MAX, INT32_MIN}) {
    SparseConvRequest layer = OneVoxel({0, at, at, at}, {.submanifold = true});
    std::vector<float> taps(27, 100);
    taps[13] = 2;
    layer.filters = Tensor::Of(layer.filters.shape, taps);
    layer.bias = Tensor::Of<float>({1}, {5});
    ASSERT_OK_AND_ASSIGN(const SparseConvReply reply, client.SparseConv(layer));
    EXPECT_THAT(reply.output.Values<float>(), ElementsAre(7)) << at;
  }
}

TEST_P(SparseTest, NoInputsOrNoOutputsIsAnEmptyResult) {
  for (const VoxelSet& voxels : {RandomVoxels(kSubmanifold, 0, 1), RandomVoxels(kHalving, 0, 1),
                                 VoxelSet{Tensor::Of<int32_t>({1, 4}, {0, 7, 153, 142}),
                                          {{3, 3, 3}, false, {8, 200, 200}, {2}, {0, 1, 1}}}}) {
    SparseConvRequest layer = RandomLayer(voxels, kFloat16, 4, 16, 1);
    ASSERT_OK_AND_ASSIGN(const SparseConvReply reply, client.SparseConv(layer));
    EXPECT_THAT(reply.output.shape, ElementsAre(0, 16));
    EXPECT_THAT(reply.output_voxels.value().coordinates.shape, ElementsAre(0, 4));
    ASSERT_OK_AND_ASSIGN(const BuildRulebookReply built, client.BuildRulebook({voxels}));
    EXPECT_THAT(built.neighbours.shape, ElementsAre(27, 0));

    // On the way back, a voxel that fed nothing gets the bias.
    layer.features = {kFloat16, {0, 4}};
    layer.rulebook = NeighbourTable{built.neighbours};
    layer.inverse = true;
    layer.outputs = 1;
    ASSERT_OK_AND_ASSIGN(const SparseConvReply back, client.SparseConv(layer));
    EXPECT_EQ(back.output.Values<float>(), layer.bias->Values<float>());
  }
}

TEST_P(SparseTest, TheLastCellOfAHugeVolumeTakesLittleMemory) {
  const auto last_cell = [&](int32_t batch, int32_t z, int32_t y, int32_t x) {
    return client.SparseConv(OneVoxel({batch - 1, z - 1, y - 1, x - 1},
                                      {.spatial_shape = {z, y, x}, .stride = {2}, .padding = {1}}));
  };
  ASSERT_OK(last_cell(1, 3, 4, 4));
  const int64_t before = server->ResidentBytes();
  ASSERT_OK_AND_ASSIGN(const SparseConvReply reply, last_cell(24, 41, 1600, 1408));
  EXPECT_THAT(reply.output_voxels.value().coordinates.Values<int64_t>(),
              ElementsAre(23, 20, 799, 703));
  EXPECT_THAT(reply.output.Values<float>(), ElementsAre(1 * 9 + 2 * 3 + 2));
  // A bit for each cell of the output would take 34 MiB.
  EXPECT_LT(server->ResidentBytes() - before, 16 << 20);
}

TEST_P(SparseTest, BadVoxelsAreRefusedByNameAndNeverRun) {
  const auto two = [](std::vector<int64_t> second) {
    second.insert(second.begin(), {0, 1, 2, 3});
    return Tensor::Of({2, 4}, std::move(second));
  };
  const Tensor good = two({1, 1, 2, 3});
  const std::vector<std::pair<VoxelSet, std::string>> cases = {
      {{two({0, 1, 2, 3}), kSubmanifold},
       "coordinates[1] is [0,1,2,3], the same as coordinates[0]"},
      {{two({0, 1, 2, 3}), kHalving}, "the same as coordinates[0]"},
      {{two({0, 7, 0, 0}), kHalving}, "inside spatial_shape [7,10,13]"},
      {{two({0, 0, -1, 0}), kSubmanifold}, "coordinates[1] is [0,0,-1,0]"},
      {{two({-1, 0, 0, 0}), kHalving}, "expected a batch index of 0 to"},
      {{two({0, 0, int64_t{1} << 32, 0}), kHalving}, "coordinates[1,2] is 4294967296"},
      {{Tensor::Of<float>({1, 4}, {0, 0, 0, 0}), kHalving}, "coordinates has type float32"},
      {{Tensor::Of<int32_t>({1, 2}, {0, 0}), kHalving}, "[1,2]; expected"},
      {{good, {{3, 3, 3}}}, "spatial_shape is missing"},
      {{good, {{3, 2, 3}, true}}, "expected odd sizes"},
      {{good, {{3, 3, 3}, true, {}, {2}}}, "stride is [2]; expected 1"},
      {{good, {{3, 3, 3}, false, {9, 9, 9}, {0}}}, "stride[0] is 0"},
      {{good, {{3, 3, 3}, false, {9, 9}}}, "spatial_shape is [9,9]"},
      {{good, {{3, 3, 3}, false, {2, 9, 9}}}, "the kernel's extent, 3"},
  };
  for (const auto& [voxels, words] : cases) {
    EXPECT_THAT(client.BuildRulebook({voxels}), IsInvalid(words));
    EXPECT_THAT(client.SparseConv(RandomLayer(voxels, kFloat32, 2, 2, 1)), IsInvalid(words));
  }
  EXPECT_THAT(client.BuildRulebook({{good, {.submanifold = true}}}),
              IsInvalid("kernel_size is missing"));
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(SparseTest, BadLayersAreRefusedByNameAndNeverRun) {
  using Layer = SparseConvRequest;
  const auto any = [](const Shape& shape) { return RandomFloats(kFloat32, shape, 0); };
  const std::vector<std::pair<std::function<void(Layer&)>, std::string>> cases = {
      {[&](Layer& l) { l.features = any({9, 4}); }, "features has shape [9,4]; expected [10,"},
      {[&](Layer& l) { l.features = any({10}); }, "features has shape [10]"},
      {[&](Layer& l) { l.features.shape[1] = 5; }, "features has 160 bytes"},
      {[&](Layer& l) { l.filters = any({3, 3, 3, 8, 4}); }, "expected [k...,4,Cout]"},
      {[&](Layer& l) { l.filters = any({3, 3, 4, 8}); }, "and coordinates [10,4]"},
      {[&](Layer& l) { l.filters = any({5, 5, 5, 4, 8}); }, "kernel_size is [3,3,3]"},
      {[&](Layer& l) { l.filters = any({3, 3, 3, 4, 0}); }, "no dimension of 0"},
      {[&](Layer& l) { l.filters.type = kInt32; }, "filters has type int32; expected float32"},
      {[&](Layer& l) { l.bias = any({4}); }, "bias has shape [4]; expected [8]"},
      {[&](Layer& l) { l.bias = RandomFloats(kFloat64, {8}, 0); }, "bias has type float64"},
      {[&](Layer& l) { l.features.type = l.filters.type = l.bias->type = kInt32; }, "is int32"},
      {[&](Layer& l) { l.inverse = true; }, "inverse is set with voxels"},
      {[&](Layer& l) { l.outputs = 11; }, "the number of outputs is 11; expected 10"},
  };
  for (const auto& [change, words] : cases) {
    Layer layer = RandomLayer(RandomVoxels(kSubmanifold, 10, 1), kFloat32, 4, 8, 1);
    change(layer);
    EXPECT_THAT(client.SparseConv(layer), IsInvalid(words));
  }
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(SparseTest, BadRulebooksAreRefusedByNameAndNeverRun) {
  // Two inputs and one tap.
  const auto call = [&](auto rulebook, std::optional<int64_t> outputs, bool inverse = false) {
    return client.SparseConv({.features = Tensor::Of<float>({2, 1}, {1, 2}),
                              .filters = Tensor::Of<float>({1, 1, 1, 1}, {1}),
                              .rulebook = std::move(rulebook),
                              .outputs = outputs,
                              .inverse = inverse});
  };
  const auto pairs = [](std::vector<int64_t> both, int64_t count = 2) {
    return IndexPairs{Tensor::Of({1, 2, 2}, std::move(both)), Tensor::Of<int64_t>({1}, {count})};
  };
  const auto table = [](std::vector<int32_t> inputs, const Shape& shape = {1, 2}) {
    return NeighbourTable{Tensor::Of(shape, std::move(inputs))};
  };
  EXPECT_THAT(call(pairs({0, 2, 0, 1}), 3), IsInvalid("pairs[0,0,1] is 2"));
  EXPECT_THAT(call(pairs({0, 1, 3, 1}), 3), IsInvalid("pairs[0,1,0] is 3"));
  EXPECT_THAT(call(pairs({0, -1, 0, -1}), 3), IsInvalid("pairs[0,0,1] is -1"));
  EXPECT_THAT(call(pairs({0, 1, 0, int64_t{1} << 32}), 3), IsInvalid("pairs[0,1,1] is 4294967296"));
  EXPECT_THAT(call(pairs({0, 1, 2, 2}), 3), IsInvalid("output 2 occurs twice under tap 0"));
  EXPECT_THAT(call(pairs({1, 1, 0, 1}), 3, true), IsInvalid("output 1 occurs twice under tap 0"));
  EXPECT_THAT(call(pairs({0, 1, 0, 1}, 3), 3), IsInvalid("counts[0] is 3"));
  EXPECT_THAT(call(pairs({0, 1, 0, 1}, -1), 3), IsInvalid("counts[0] is -1"));
  EXPECT_THAT(call(pairs({0, 1, 0, 1}), {}), IsInvalid("the number of outputs is missing"));
  EXPECT_THAT(call(pairs({0, 1, 0, 1}), -1), IsInvalid("the number of outputs is -1"));
  EXPECT_THAT(call(table({0, 2}), {}), IsInvalid("neighbours[0,1] is 2"));
  EXPECT_THAT(call(table({-2, 0}), {}), IsInvalid("neighbours[0,0] is -2"));
  EXPECT_THAT(call(table({0, 1}, {2, 1}), {}), IsInvalid("neighbours has shape [2,1]"));
  EXPECT_THAT(call(table({0, 3}), 3, true), IsInvalid("neighbours[0,1] is 3"));
  EXPECT_THAT(call(table({1, 1}), 3, true), IsInvalid("output 1 occurs twice"));
  EXPECT_THAT(call(pairs({0, 1, 0, 1}), 1 << 30), IsPastLimit("--max-reply-bytes"));
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(SparseTest, EachLimitNamesItsFlag) {
  const VoxelSet voxels = RandomVoxels({{3, 3, 3}, true, {20, 20, 20}}, 5000, 1);
  EXPECT_THAT(client.SparseConv(RandomLayer(voxels, kFloat16, 128, 128, 1)),
              IsPastLimit("--max-multiply-adds"));
  EXPECT_THAT(client.SparseConv(RandomLayer(voxels, kFloat32, 1, 1000, 1)),
              IsPastLimit("--max-reply-bytes"));
  // One voxel, but 31^3 outputs with as many taps each.
  const Tensor lone = Tensor::Of<int32_t>({1, 4}, {0, 50, 50, 50});
  EXPECT_THAT(client.BuildRulebook({{lone, {{31}, false, {100}}}}),
              IsPastLimit("--max-reply-bytes"));
  EXPECT_THAT(client.BuildRulebook({{lone, {{33}, true}}}), IsPastLimit("35937 taps"));
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(SparseTest, TheSearchForOutputsIsBoundedInTimeAndMemory) {
  const auto server = Start({"--memory-bytes=16MiB"}).value();
  const Client tight(server->address());
  // Each tap of each voxel would be tried, though there is hardly an output.
  const VoxelSet wide = RandomVoxels({{32, 1024}, false, {128, 32768}, {1, 32768}}, 20'000, 1);
  EXPECT_THAT(tight.BuildRulebook({wide}), IsPastLimit("the inputs' taps"));
  ASSERT_OK(tight.BuildRulebook({RandomVoxels({{9, 9}, false, {50, 50}}, 2000, 1)}));
  // Its rulebook would fit, but not the 81 outputs that each voxel lists on the way there.
  const VoxelSet many = RandomVoxels({{9, 9}, false, {100, 100}}, 9000, 1);
  EXPECT_THAT(tight.BuildRulebook({many}), IsPastLimit("--memory-bytes"));
}

TEST_P(SparseTest, GoodAndBadLayersSentTogetherKeepTheirBits) {
  std::vector<SparseConvRequest> layers;
  for (int i = 0; i < 48; ++i) {
    const VoxelSet voxels = RandomVoxels(i % 2 == 0 ? kHalving : kSubmanifold, 13 * i, i);
    SparseConvRequest& layer =
        layers.emplace_back(RandomLayer(voxels, i < 32 ? kFloat16 : kFloat32, 16, 32, i));
    layer.relu = i % 5 == 0;
    if (i % 7 == 0) layer.bias.reset();
    if (i % 3 != 1) continue;
    const Wiring wiring(voxels);
    layer.rulebook = wiring.Pairs();
    // Too few outputs for its pairs.
    layer.outputs = i % 12 == 1 ? 1 : wiring.outputs;
  }
  const auto send = [](const Client& to, const auto& layer) { return to.SparseConvAsync(layer); };
  ExpectSharedLaunchesKeepBits(*server, layers, send, &SparseConvReply::output, /*batch_size=*/3,
                               /*failures=*/4);
}

TEST_P(SparseTest, RulebooksBuiltTogetherKeepTheirBits) {
  const std::vector<VoxelOptions> windows = EveryWindow();
  std::vector<BuildRulebookRequest> requests(64);
  for (int i = 0; i < 64; ++i) requests[i] = {RandomVoxels(windows[i % windows.size()], 5 * i, i)};
  requests[9].voxels.options.spatial_shape = {3};
  const auto send = [](const Client& to, const auto& one) { return to.BuildRulebookAsync(one); };
  ExpectSharedLaunchesKeepBits(*server, requests, send, &BuildRulebookReply::neighbours,
                               /*batch_size=*/3, /*failures=*/1);
}

}  // namespace
}  // namespace gridsnip::testing

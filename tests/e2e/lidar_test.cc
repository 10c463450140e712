// examples/lidar against the real server.
#include <algorithm>
#include <vector>

#include "backbone.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/dense_conv.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "voxels.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;

class LidarTest : public ServerFixture {};
GRIDSNIP_ON_EACH_DEVICE(LidarTest);

TEST_P(LidarTest, TheProgramGoesThroughSecondsGrids) {
  const Outcome outcome = RunProgram("lidar-example " + server->address());
  EXPECT_EQ(outcome.exit_status, 0) << outcome.err;
  EXPECT_EQ(Counters().resident_tensors, 0) << "it ended before its releases";
  for (const char* result : {"[0-9]{4},32,4\\]", "[0-9]{5},16\\] in a grid of \\[41,1600,1408\\]",
                             "[0-9]{5},32\\] in a grid of \\[21,800,704\\]",
                             "[0-9]{4},64\\] in a grid of \\[11,400,352\\]",
                             "[0-9]{4},64\\] in a grid of \\[5,200,176\\]",
                             "[0-9]{4},128\\] in a grid of \\[2,200,176\\]"}) {
    EXPECT_THAT(outcome.out, ::testing::ContainsRegex(result));
  }
}

TEST(LidarVoxels, HoldThePointsThatLieInThem) {
  const lidar::Voxels voxels = lidar::Voxelise(
      {{2.5, 0, 0, 1}, {-0.1F, 0, 0, 1}, {0, -0.5, 1, 1}, {2, 0.5, 1, 0}, {1, 1, 0, 1}},
      {.corner = {0, -1, 0}, .cell_size = {2, 1, 1}, .shape = {1, 2, 3}});
  EXPECT_THAT(voxels.coordinates.Values<int64_t>(), ElementsAre(0, 0, 0, 0, 0, 0, 1, 2));
  EXPECT_THAT(voxels.row_splits.Values<int64_t>(), ElementsAre(0, 1, 3));
  EXPECT_THAT(voxels.points.Values<float>(),
              ElementsAre(0, -0.5, 1, 1, 2.5, 0, 0, 1, 2, 0.5, 1, 0));
  EXPECT_THAT(voxels.means.Values<float>(), ElementsAre(0, -0.5, 1, 1, 2.25, 0.25, 0.5, 0.5));
}

TEST_P(LidarTest, TheBackboneOnHandlesAgreesWithDenseConvolutions) {
  // Coarse enough for the dense convolution to be quick.
  const lidar::Grid grid = {{-3, -16, 0}, {0.1, 1, 1}, {41, 32, 32}};
  const lidar::Voxels voxels = lidar::Voxelise(lidar::SimulateSweep(2), grid);
  lidar::SparseTensor expected = {voxels.means, voxels.coordinates, grid.shape};
  const auto convolve = [&expected](VoxelOptions window, const FoldedLayer& layer) {
    window.spatial_shape = expected.spatial_shape;
    const Wiring wiring({expected.coordinates, window});
    const DenseSums sums = Convolve(wiring, {expected.features, layer.filters, layer.bias, true});
    expected = {Tensor::Of({wiring.outputs, layer.filters.shape.back()}, sums.values),
                Tensor::Of({wiring.outputs, 4}, wiring.output_coordinates), wiring.output_shape};
  };
  ASSERT_OK_AND_ASSIGN(const std::vector<lidar::Stage> stages, lidar::MakeBackbone(2));
  for (const lidar::Stage& stage : stages) {
    convolve(stage.window, stage.first);
    for (const FoldedLayer& layer : stage.rest) convolve({{3}, /*submanifold=*/true}, layer);
  }

  lidar::SparseTensor actual = {client.Upload(voxels.means).value(),
                                client.Upload(voxels.coordinates).value(), grid.shape};
  std::vector<lidar::Stage> resident = stages;
  ASSERT_OK(UploadWeights(client, resident));
  for (const lidar::Stage& stage : resident) {
    ASSERT_OK_AND_ASSIGN(actual, RunStage(client, stage, actual));
    EXPECT_TRUE(actual.features.bytes.empty() && actual.coordinates.bytes.empty());
  }
  // What lay between the layers has been released: twelve layers' weights and the result are left.
  EXPECT_TRUE(AwaitCounters(client, [](const auto& now) { return now.resident_tensors == 26; }));
  ASSERT_OK_AND_ASSIGN(actual.features, client.Fetch(actual.features));
  ASSERT_OK_AND_ASSIGN(actual.coordinates, client.Fetch(actual.coordinates));

  EXPECT_THAT(actual.spatial_shape, ElementsAre(2, 4, 4));
  EXPECT_EQ(actual.coordinates.Values<int64_t>(), expected.coordinates.Values<int64_t>());
  const std::vector<double> features = expected.features.Values<double>();
  const double largest = std::ranges::max(features);
  EXPECT_GT(largest, 1);
  EXPECT_THAT(actual.features.Values<double>(),
              ::testing::Pointwise(::testing::DoubleNear(1e-5 * largest), features));
}

}  // namespace
}  // namespace gridsnip::testing

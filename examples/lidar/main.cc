// The first steps of two LiDAR detectors, on a simulated sweep: lidar-example [HOST:PORT]
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/time/clock.h"
#include "backbone.h"
#include "gridsnip/client/client.h"
#include "gridsnip/core/status_macros.h"
#include "sweep.h"
#include "voxels.h"

namespace lidar {
namespace {

using gridsnip::ShapeText;

constexpr int64_t kPointsPerPillar = 32;

int64_t MillisecondsSince(absl::Time start) { return ToInt64Milliseconds(absl::Now() - start); }

absl::Status MakePillars(const gridsnip::Client& client, const std::vector<Point>& points) {
  const Voxels pillars = Voxelise(points, kPillarGrid);
  const absl::Time start = absl::Now();
  GRIDSNIP_ASSIGN_OR_RETURN(const gridsnip::RaggedToDenseReply dense,
                            client.RaggedToDense({.values = pillars.points,
                                                  .row_splits = pillars.row_splits,
                                                  .columns = kPointsPerPillar}));
  std::cout << "PointPillars on " << dense.stats.device << ": points "
            << ShapeText(pillars.points.shape) << " to pillars " << ShapeText(dense.output.shape)
            << ", " << MillisecondsSince(start) << " ms\n";
  return absl::OkStatus();
}

absl::Status RunBackbone(const gridsnip::Client& client, const std::vector<Point>& points) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::vector<Stage> stages, MakeBackbone(/*seed=*/1));
  GRIDSNIP_RETURN_IF_ERROR(UploadWeights(client, stages));
  const Voxels voxels = Voxelise(points, kVoxelGrid);
  SparseTensor tensor = {.spatial_shape = kVoxelGrid.shape};
  GRIDSNIP_ASSIGN_OR_RETURN(tensor.features, client.Upload(voxels.means));
  GRIDSNIP_ASSIGN_OR_RETURN(tensor.coordinates, client.Upload(voxels.coordinates));
  std::cout << "SECOND: features " << ShapeText(tensor.features.shape) << "\n";
  for (const Stage& stage : stages) {
    const absl::Time start = absl::Now();
    GRIDSNIP_ASSIGN_OR_RETURN(tensor, RunStage(client, stage, tensor));
    std::cout << "  to " << ShapeText(tensor.features.shape) << " in a grid of "
              << ShapeText(tensor.spatial_shape) << ", " << MillisecondsSince(start) << " ms\n";
  }
  GRIDSNIP_ASSIGN_OR_RETURN(const gridsnip::Tensor features, client.Fetch(tensor.features));
  std::cout << "Fetched the last features: " << features.bytes.size() << " bytes\n";
  return absl::OkStatus();
}

absl::Status Run(std::string_view address) {
  const gridsnip::Client client(address);
  const std::vector<Point> points = SimulateSweep(/*seed=*/1);
  std::cout << "The sweep has " << points.size() << " points\n";
  GRIDSNIP_RETURN_IF_ERROR(MakePillars(client, points));
  return RunBackbone(client, points);
}

}  // namespace
}  // namespace lidar

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: lidar-example [HOST:PORT]\n";
    return 2;
  }
  const absl::Status status = lidar::Run(argc > 1 ? argv[1] : gridsnip::kDefaultAddress);
  if (!status.ok()) std::cerr << "lidar-example: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}

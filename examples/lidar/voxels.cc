#include "voxels.h"

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

namespace lidar {
namespace {

using gridsnip::Tensor;
using Cell = std::array<int32_t, 3>;

std::optional<Cell> CellOf(const Point& point, const Grid& grid) {
  Cell cell;
  for (int d = 0; d < 3; ++d) {
    const double at = std::floor((point[2 - d] - grid.corner[d]) / grid.cell_size[d]);
    if (!(at >= 0 && at < grid.shape[d])) return std::nullopt;
    cell[d] = static_cast<int32_t>(at);
  }
  return cell;
}

}  // namespace

Voxels Voxelise(const std::vector<Point>& points, const Grid& grid) {
  std::map<Cell, std::vector<Point>> cells;
  for (const Point& point : points) {
    if (const std::optional<Cell> cell = CellOf(point, grid)) cells[*cell].push_back(point);
  }
  std::vector<int32_t> coordinates;
  std::vector<float> values;
  std::vector<int64_t> splits = {0};
  std::vector<float> means;
  for (const auto& [cell, inside] : cells) {
    coordinates.insert(coordinates.end(), {0, cell[0], cell[1], cell[2]});
    splits.push_back(splits.back() + std::ssize(inside));
    Point mean = {};
    for (const Point& point : inside) {
      values.insert(values.end(), point.begin(), point.end());
      for (int c = 0; c < 4; ++c) mean[c] += point[c] / inside.size();
    }
    means.insert(means.end(), mean.begin(), mean.end());
  }
  const int64_t count = std::ssize(cells);
  const int64_t kept = splits.back();
  return {.coordinates = Tensor::Of({count, 4}, std::move(coordinates)),
          .points = Tensor::Of({kept, 4}, std::move(values)),
          .row_splits = Tensor::Of({count + 1}, std::move(splits)),
          .means = Tensor::Of({count, 4}, std::move(means))};
}

}  // namespace lidar

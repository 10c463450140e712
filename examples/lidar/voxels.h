// Points sorted into the cells of a grid.
#pragma once

#include <array>
#include <vector>

#include "gridsnip/core/tensor.h"
#include "sweep.h"

namespace lidar {

// Each member is in the order z, y, x, and lengths are in metres.
struct Grid {
  std::array<double, 3> corner;
  std::array<double, 3> cell_size;
  gridsnip::Shape shape;
};

// The settings of PointPillars and of SECOND for KITTI.
inline const Grid kPillarGrid = {{-3, -39.68, 0}, {4, 0.16, 0.16}, {1, 496, 432}};
inline const Grid kVoxelGrid = {{-3, -40, 0}, {0.1, 0.05, 0.05}, {41, 1600, 1408}};

// The V cells that hold a point, as the rows of a ragged array.
struct Voxels {
  gridsnip::Tensor coordinates;  // int32 [V,4]: the batch, z, y, x
  gridsnip::Tensor points;       // float32 [T,4], cell by cell
  gridsnip::Tensor row_splits;   // int64 [V+1]
  gridsnip::Tensor means;        // float32 [V,4], of each cell's points
};

// Points outside the grid are dropped.
Voxels Voxelise(const std::vector<Point>& points, const Grid& grid);

}  // namespace lidar

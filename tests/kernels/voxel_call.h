// Rulebook building and sparse convolution as plain numbers, whatever types they have in a kernel.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gridsnip/core/voxel_options.h"
#include "gridsnip/kernels/sparse_conv_plan.h"

namespace gridsnip::testing {

struct VoxelCall {
  int dimensions = 3;
  std::vector<int32_t> coordinates;  // [N,1+D]
  VoxelOptions options;

  [[nodiscard]] int64_t count() const { return std::ssize(coordinates) / (dimensions + 1); }
};

struct BuiltRulebook {
  absl::Status status;
  std::vector<int32_t> outputs;     // [M,1+D]
  std::vector<int32_t> neighbours;  // [K,M]
};

struct SparseCall {
  SparseConvSpec spec;
  // Every value is one that `spec.type` holds exactly.
  std::vector<double> features;
  std::vector<double> filters;
  std::vector<double> bias;
  std::vector<int32_t> rulebook;
  std::vector<int32_t> counts;
  // How many elements past an aligned address a GPU's arrays start.
  int skew = 0;
};

struct SparseResult {
  absl::Status status;
  Shape shape;
  std::string bytes;
  std::vector<double> values;
};

}  // namespace gridsnip::testing

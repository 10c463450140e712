// Seeded voxels, rulebooks and layers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gridsnip/tests/kernels/dice.h"
#include "gridsnip/tests/kernels/voxel_call.h"

namespace gridsnip::testing {

inline constexpr std::array kFloatingTypes = {ElementType::kFloat16, ElementType::kBfloat16,
                                              ElementType::kFloat32, ElementType::kFloat64};

// Each cell of [batches,extents...] with the chance `fill`, in a random order.
std::vector<int32_t> RandomCells(Dice& dice, const Shape& shape, double fill);

// A small volume under any window, with a spatial shape.
VoxelCall RandomVoxelCall(uint64_t seed);

// [taps,outputs], with no input twice under a tap. Runs of outputs have no neighbour at all.
std::vector<int32_t> RandomNeighbours(Dice& dice, int64_t taps, int64_t inputs, int64_t outputs,
                                      double fill);

struct Layer {
  ElementType type = ElementType::kFloat32;
  Shape kernel = {3, 3, 3};
  int64_t in_channels = 1;
  int64_t out_channels = 1;
};

// Random features, filters, bias and ReLU, over `neighbours` that name `inputs` voxels. Its outputs
// are those voxels when `inverse`.
SparseCall RandomLayerCall(Dice& dice, const Layer& layer, std::vector<int32_t> neighbours,
                           int64_t inputs, bool inverse = false);

// The same sums from shuffled pairs and counts.
SparseCall AsPairs(Dice& dice, SparseCall call);

}  // namespace gridsnip::testing

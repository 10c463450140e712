// Seeded voxels and layers, and a dense convolution in float64 that shares no code with the
// kernels.
#pragma once

#include <cstdint>
#include <vector>

#include "gridsnip/proto/calls.h"

namespace gridsnip::testing {

// `count` different cells of two volumes of `options.spatial_shape`, in random order.
VoxelSet RandomVoxels(const VoxelOptions& options, int64_t count, uint32_t seed);

// From -1 to 1.
Tensor RandomFloats(ElementType type, const Shape& shape, uint32_t seed);

// With a bias. `voxels` has a kernel size for each dimension.
SparseConvRequest RandomLayer(const VoxelSet& voxels, ElementType type, int64_t in_channels,
                              int64_t out_channels, uint32_t seed);

// The occupied cells that a window meets as it slides over the whole volume.
struct Wiring {
  struct Link {
    int64_t tap;
    int64_t input;
    int64_t output;
  };

  // `voxels` has a spatial shape.
  explicit Wiring(const VoxelSet& voxels);

  // Of the transposed convolution, read at this one's inputs.
  [[nodiscard]] Wiring Transposed() const;
  [[nodiscard]] std::vector<int64_t> Neighbours() const;
  // Each tap's pairs are in random order.
  [[nodiscard]] IndexPairs Pairs() const;

  int64_t taps = 1;
  int64_t inputs = 0;
  int64_t outputs = 0;
  std::vector<Link> links;
  Shape output_shape;
  std::vector<int64_t> output_coordinates;
};

struct DenseSums {
  std::vector<double> values;
  // The sums of the terms' absolute values, which bound the effect of rounding.
  std::vector<double> magnitudes;
};

// Reads only the features, filters, bias and ReLU of `layer`.
DenseSums Convolve(const Wiring& wiring, const SparseConvRequest& layer);

// Allows for sums in float32 (float64 for that type), and for rounding once to the output's type.
void ExpectConvolved(const Wiring& wiring, const SparseConvRequest& layer, const Tensor& output);

}  // namespace gridsnip::testing

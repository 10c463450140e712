// The twelve sparse layers of SECOND, with random weights.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/batch_norm.h"
#include "gridsnip/client/client.h"

namespace lidar {

struct SparseTensor {
  gridsnip::Tensor features;     // [N,C]
  gridsnip::Tensor coordinates;  // [N,4]
  gridsnip::Shape spatial_shape;
};

// Each layer is a convolution, a batch norm and a ReLU.
struct Stage {
  // Of the first layer, which may move to a coarser grid.
  gridsnip::VoxelOptions window;
  gridsnip::FoldedLayer first;
  // 3x3x3 submanifold layers, which share one rulebook.
  std::vector<gridsnip::FoldedLayer> rest;
};

// For 4 channels of float32. The stages give 16, 32, 64, 64 and 128.
absl::StatusOr<std::vector<Stage>> MakeBackbone(uint32_t seed);

// Replaces each layer's tensors by resident ones. Once is enough for any number of sweeps.
absl::Status UploadWeights(const gridsnip::Client& client, std::vector<Stage>& stages);

// The result is resident, as are the rulebooks and features on the way to it. With resident weights
// and input, only handles travel.
absl::StatusOr<SparseTensor> RunStage(const gridsnip::Client& client, const Stage& stage,
                                      const SparseTensor& input);

}  // namespace lidar

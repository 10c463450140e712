#include "backbone.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <utility>

#include "gridsnip/core/status_macros.h"

namespace lidar {
namespace {

using gridsnip::FoldedLayer;
using gridsnip::ResultPlace;
using gridsnip::Shape;
using gridsnip::Tensor;
using gridsnip::VoxelOptions;
using gridsnip::VoxelSet;

const VoxelOptions kSubmanifold = {.kernel_size = {3, 3, 3}, .submanifold = true};

int64_t Product(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

// A trained model would load these tensors from its checkpoint.
absl::StatusOr<FoldedLayer> RandomLayer(Shape shape, int64_t in_channels, int64_t out_channels,
                                        std::mt19937& random) {
  const auto uniform = [&](const Shape& of, double low, double high) {
    std::vector<float> values(Product(of));
    for (float& value : values) value = std::uniform_real_distribution<float>(low, high)(random);
    return Tensor::Of(of, std::move(values));
  };
  const double bound = std::sqrt(6.0 / (Product(shape) * in_channels));
  shape.insert(shape.end(), {in_channels, out_channels});
  const Tensor filters = uniform(shape, -bound, bound);
  return gridsnip::FoldBatchNorm(filters, /*bias=*/std::nullopt,
                                 {.weight = uniform({out_channels}, 0.8, 1.2),
                                  .bias = uniform({out_channels}, -0.1, 0.1),
                                  .mean = uniform({out_channels}, -0.1, 0.1),
                                  .variance = uniform({out_channels}, 0.3, 0.7),
                                  .epsilon = 1e-3});
}

}  // namespace

absl::StatusOr<std::vector<Stage>> MakeBackbone(uint32_t seed) {
  struct Design {
    VoxelOptions window;
    int64_t channels;
    int further_layers;
  };
  const Design designs[] = {
      {kSubmanifold, 16, 1},
      {{.kernel_size = {3, 3, 3}, .stride = {2}, .padding = {1}}, 32, 2},
      {{.kernel_size = {3, 3, 3}, .stride = {2}, .padding = {1}}, 64, 2},
      {{.kernel_size = {3, 3, 3}, .stride = {2}, .padding = {0, 1, 1}}, 64, 2},
      {{.kernel_size = {3, 1, 1}, .stride = {2, 1, 1}}, 128, 0},
  };
  std::mt19937 random(seed);
  std::vector<Stage> stages;
  int64_t in_channels = 4;
  for (const auto& [window, channels, further_layers] : designs) {
    Stage& stage = stages.emplace_back(Stage{.window = window});
    GRIDSNIP_ASSIGN_OR_RETURN(stage.first,
                              RandomLayer(window.kernel_size, in_channels, channels, random));
    stage.rest.resize(further_layers);
    for (FoldedLayer& layer : stage.rest) {
      GRIDSNIP_ASSIGN_OR_RETURN(layer,
                                RandomLayer(kSubmanifold.kernel_size, channels, channels, random));
    }
    in_channels = channels;
  }
  return stages;
}

absl::Status UploadWeights(const gridsnip::Client& client, std::vector<Stage>& stages) {
  const auto upload = [&](FoldedLayer& layer) {
    GRIDSNIP_ASSIGN_OR_RETURN(layer.filters, client.Upload(layer.filters));
    GRIDSNIP_ASSIGN_OR_RETURN(layer.bias, client.Upload(layer.bias));
    return absl::OkStatus();
  };
  for (Stage& stage : stages) {
    GRIDSNIP_RETURN_IF_ERROR(upload(stage.first));
    for (FoldedLayer& layer : stage.rest) GRIDSNIP_RETURN_IF_ERROR(upload(layer));
  }
  return absl::OkStatus();
}

absl::StatusOr<SparseTensor> RunStage(const gridsnip::Client& client, const Stage& stage,
                                      const SparseTensor& input) {
  const auto convolve = [&](const Tensor& features, const FoldedLayer& layer, auto rulebook) {
    return client.SparseConv({.features = features,
                              .filters = layer.filters,
                              .bias = layer.bias,
                              .relu = true,
                              .rulebook = std::move(rulebook),
                              .result = ResultPlace::Resident()});
  };

  // Given voxels, the server builds the rulebook itself, and says where the outputs lie.
  VoxelSet voxels = {input.coordinates, stage.window};
  voxels.options.spatial_shape = input.spatial_shape;
  GRIDSNIP_ASSIGN_OR_RETURN(auto reply, convolve(input.features, stage.first, voxels));
  SparseTensor output = {reply.output, reply.output_voxels->coordinates,
                         reply.output_voxels->spatial_shape};
  if (stage.rest.empty()) return output;

  GRIDSNIP_ASSIGN_OR_RETURN(
      const auto built,
      client.BuildRulebook({VoxelSet{output.coordinates, kSubmanifold}, ResultPlace::Resident()}));
  for (const FoldedLayer& layer : stage.rest) {
    GRIDSNIP_ASSIGN_OR_RETURN(
        reply, convolve(output.features, layer, gridsnip::NeighbourTable{built.neighbours}));
    output.features = reply.output;
  }
  return output;
}

}  // namespace lidar

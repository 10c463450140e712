#include "gridsnip/tests/e2e/dense_conv.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "gridsnip/client/rounding.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {
namespace {

// Every position in an array of `shape`, in row-major order.
std::vector<Shape> Positions(const Shape& shape) {
  std::vector<Shape> positions = {{}};
  for (const int64_t extent : shape) {
    for (const Shape& start : std::exchange(positions, {})) {
      for (int64_t at = 0; at < extent; ++at) positions.emplace_back(start).push_back(at);
    }
  }
  return positions;
}

Shape Batched(int64_t batches, Shape shape) {
  shape.insert(shape.begin(), batches);
  return shape;
}

VoxelOptions InFull(VoxelOptions options, size_t dimensions) {
  for (const auto& [list, unset] : {std::pair(&options.kernel_size, 0),
                                    {&options.spatial_shape, 0},
                                    {&options.stride, 1},
                                    {&options.padding, 0},
                                    {&options.dilation, 1}}) {
    list->resize(dimensions, list->empty() ? unset : int64_t{list->front()});
  }
  for (size_t d = 0; d < dimensions && options.submanifold; ++d) {
    options.padding[d] = options.dilation[d] * (options.kernel_size[d] - 1) / 2;
  }
  return options;
}

}  // namespace

VoxelSet RandomVoxels(const VoxelOptions& options, int64_t count, uint32_t seed) {
  std::vector<Shape> cells = Positions(Batched(2, options.spatial_shape));
  std::ranges::shuffle(cells, std::mt19937(seed));
  std::vector<int32_t> coordinates;
  for (int64_t i = 0; i < count; ++i) {
    coordinates.insert(coordinates.end(), cells.at(i).begin(), cells.at(i).end());
  }
  return {Tensor::Of({count, std::ssize(cells[0])}, std::move(coordinates)), options};
}

Tensor RandomFloats(ElementType type, const Shape& shape, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<double> values(ByteSize("shape", ElementType::kUint8, shape).value());
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random);
  return RoundedTensor(type, shape, values);
}

SparseConvRequest RandomLayer(const VoxelSet& voxels, ElementType type, int64_t in_channels,
                              int64_t out_channels, uint32_t seed) {
  Shape filters = voxels.options.kernel_size;
  filters.insert(filters.end(), {in_channels, out_channels});
  return {.features = RandomFloats(type, {voxels.coordinates.shape[0], in_channels}, 3 * seed),
          .filters = RandomFloats(type, filters, 3 * seed + 1),
          .bias = RandomFloats(type, {out_channels}, 3 * seed + 2),
          .rulebook = voxels};
}

Wiring::Wiring(const VoxelSet& voxels) : inputs(voxels.coordinates.shape[0]) {
  const int64_t width = voxels.coordinates.shape[1];
  const VoxelOptions window = InFull(voxels.options, width - 1);
  const std::vector<int64_t> numbers = voxels.coordinates.Values<int64_t>();
  std::vector<Shape> input_cells;
  std::map<Shape, int64_t> occupied;
  int64_t batches = 0;
  for (int64_t i = 0; i < inputs; ++i) {
    occupied[input_cells.emplace_back(&numbers[i * width], &numbers[i * width] + width)] = i;
    batches = std::max(batches, numbers[i * width] + 1);
  }
  for (int64_t d = 0; d + 1 < width; ++d) {
    const int64_t room = window.spatial_shape[d] + 2 * window.padding[d] -
                         window.dilation[d] * (window.kernel_size[d] - 1) - 1;
    output_shape.push_back(room / window.stride[d] + 1);
  }

  const std::vector<Shape> offsets = Positions(window.kernel_size);
  taps = std::ssize(offsets);
  for (const Shape& cell :
       window.submanifold ? input_cells : Positions(Batched(batches, output_shape))) {
    const size_t links_before = links.size();
    Shape under = cell;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t d = 0; d + 1 < width; ++d) {
        under[d + 1] = cell[d + 1] * window.stride[d] - window.padding[d] +
                       offsets[tap][d] * window.dilation[d];
      }
      if (occupied.contains(under)) links.push_back({tap, occupied[under], outputs});
    }
    if (links.size() == links_before) continue;
    output_coordinates.insert(output_coordinates.end(), cell.begin(), cell.end());
    ++outputs;
  }
}

Wiring Wiring::Transposed() const {
  Wiring transposed = *this;
  std::swap(transposed.inputs, transposed.outputs);
  for (Link& link : transposed.links) std::swap(link.input, link.output);
  return transposed;
}

std::vector<int64_t> Wiring::Neighbours() const {
  std::vector<int64_t> neighbours(taps * outputs, -1);
  for (const Link& link : links) neighbours[link.tap * outputs + link.output] = link.input;
  return neighbours;
}

IndexPairs Wiring::Pairs() const {
  std::vector<Link> shuffled = links;
  std::ranges::shuffle(shuffled, std::mt19937(links.size()));
  std::vector<int32_t> pairs(taps * 2 * inputs, -1);
  std::vector<int32_t> counts(taps);
  for (const Link& link : shuffled) {
    const int64_t at = link.tap * 2 * inputs + counts[link.tap]++;
    pairs[at] = link.input;
    pairs[at + inputs] = link.output;
  }
  return {Tensor::Of({taps, 2, inputs}, std::move(pairs)), Tensor::Of({taps}, std::move(counts))};
}

DenseSums Convolve(const Wiring& wiring, const SparseConvRequest& layer) {
  const int64_t in = layer.features.shape[1];
  const int64_t out = layer.filters.shape.back();
  const std::vector<double> features = layer.features.Values<double>();
  const std::vector<double> filters = layer.filters.Values<double>();
  const std::vector<double> bias =
      layer.bias ? layer.bias->Values<double>() : std::vector<double>(out);
  DenseSums sums;
  for (int64_t i = 0; i < wiring.outputs * out; ++i) {
    sums.values.push_back(bias[i % out]);
    sums.magnitudes.push_back(std::abs(bias[i % out]));
  }
  for (const auto& [tap, input, output] : wiring.links) {
    for (int64_t c = 0; c < in; ++c) {
      for (int64_t o = 0; o < out; ++o) {
        const double term = features[input * in + c] * filters[(tap * in + c) * out + o];
        sums.values[output * out + o] += term;
        sums.magnitudes[output * out + o] += std::abs(term);
      }
    }
  }
  if (layer.relu) {
    for (double& value : sums.values) value = std::max(value, 0.0);
  }
  return sums;
}

void ExpectConvolved(const Wiring& wiring, const SparseConvRequest& layer, const Tensor& output) {
  ASSERT_EQ(output.type, layer.features.type);
  ASSERT_EQ(output.shape, (Shape{wiring.outputs, layer.filters.shape.back()}));
  // Tensor cores truncate as they add.
  static const std::map<ElementType, std::pair<double, double>> kOfValueAndOfMagnitude = {
      {ElementType::kFloat16, {0x1p-11, 1e-5}},
      {ElementType::kBfloat16, {0x1p-8, 1e-5}},
      {ElementType::kFloat32, {0, 2e-6}},
      {ElementType::kFloat64, {0, 1e-14}}};
  const auto [of_value, of_magnitude] = kOfValueAndOfMagnitude.at(output.type);
  const DenseSums expected = Convolve(wiring, layer);
  const std::vector<double> actual = output.Values<double>();
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i], expected.values[i],
                of_value * std::abs(expected.values[i]) + of_magnitude * expected.magnitudes[i])
        << "element " << i;
  }
}

}  // namespace gridsnip::testing

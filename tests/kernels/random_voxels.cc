#include "gridsnip/tests/kernels/random_voxels.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace gridsnip::testing {
namespace {

int64_t Product(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

template <typename T>
std::vector<T> Permutation(Dice& dice, int64_t count) {
  std::vector<T> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  dice.Shuffle(numbers);
  return numbers;
}

// Below 2 in magnitude. The wide types use all their bits, so that a narrower sum would show.
std::vector<double> RandomOperands(Dice& dice, ElementType type, int64_t count) {
  const int bits = ElementSize(type) == 2 ? 7 : type == ElementType::kFloat32 ? 23 : 52;
  const int64_t most = (int64_t{1} << bits) - 1;
  std::vector<double> values(count);
  for (double& value : values) value = 2.0 * dice.Whole(-most, most) / (most + 1);
  return values;
}

}  // namespace

std::vector<int32_t> RandomCells(Dice& dice, const Shape& shape, double fill) {
  std::vector<int32_t> coordinates;
  for (int64_t cell : Permutation<int64_t>(dice, Product(shape))) {
    if (dice.Real(0, 1) >= fill) continue;
    coordinates.resize(coordinates.size() + shape.size());
    auto coordinate = coordinates.rbegin();
    for (auto extent = shape.rbegin(); extent != shape.rend(); cell /= *extent++) {
      *coordinate++ = cell % *extent;
    }
  }
  return coordinates;
}

VoxelCall RandomVoxelCall(uint64_t seed) {
  Dice dice(seed);
  VoxelCall call = {.dimensions = seed % 2 == 0 ? 3 : 2};
  VoxelOptions& options = call.options;
  options.submanifold = seed % 3 == 0;
  for (int d = 0; d < call.dimensions; ++d) {
    const int64_t kernel = options.submanifold ? dice.Pick({1, 3, 3, 5}) : dice.Whole(1, 4);
    const int64_t dilation = dice.Pick({1, 1, 1, 2, 3});
    options.kernel_size.push_back(kernel);
    options.dilation.push_back(dilation);
    int64_t least = 1;
    if (!options.submanifold) {
      options.stride.push_back(dice.Pick({1, 1, 2, 2, 3, 4}));
      options.padding.push_back(dice.Pick({0, 0, 1, 1, 2, 4}));
      least = std::max<int64_t>((kernel - 1) * dilation + 1 - 2 * options.padding[d], 1);
    }
    options.spatial_shape.push_back(least + dice.Whole(0, call.dimensions == 3 ? 7 : 24));
  }
  Shape shape = options.spatial_shape;
  shape.insert(shape.begin(), dice.Whole(1, 3));
  call.coordinates = RandomCells(dice, shape, dice.Pick({0.02, 0.1, 0.3, 0.6, 1.0}));
  return call;
}

std::vector<int32_t> RandomNeighbours(Dice& dice, int64_t taps, int64_t inputs, int64_t outputs,
                                      double fill) {
  std::vector<int32_t> neighbours;
  for (int64_t tap = 0; tap < taps; ++tap) {
    std::vector<int32_t> unused = Permutation<int32_t>(dice, inputs);
    bool gap = dice.OneIn(4);
    for (int64_t output = 0; output < outputs; ++output) {
      if (dice.OneIn(100)) gap = dice.OneIn(3);
      const bool present = !gap && !unused.empty() && dice.Real(0, 1) < fill;
      neighbours.push_back(present ? unused.back() : -1);
      if (present) unused.pop_back();
    }
  }
  return neighbours;
}

SparseCall RandomLayerCall(Dice& dice, const Layer& layer, std::vector<int32_t> neighbours,
                           int64_t inputs, bool inverse) {
  const int64_t taps = Product(layer.kernel);
  const int64_t columns = std::ssize(neighbours) / taps;
  SparseCall call = {.spec = {.type = layer.type,
                              .features_shape = {inverse ? columns : inputs, layer.in_channels},
                              .filters_shape = layer.kernel,
                              .relu = dice.OneIn(3),
                              .rulebook_shape = {taps, columns},
                              .outputs = inverse ? inputs : columns,
                              .inverse = inverse},
                     .rulebook = std::move(neighbours)};
  SparseConvSpec& spec = call.spec;
  spec.filters_shape.insert(spec.filters_shape.end(), {layer.in_channels, layer.out_channels});
  call.features = RandomOperands(dice, layer.type, Product(spec.features_shape));
  call.filters = RandomOperands(dice, layer.type, Product(spec.filters_shape));
  if (!dice.OneIn(3)) {
    spec.bias_shape = Shape{layer.out_channels};
    call.bias = RandomOperands(dice, layer.type, layer.out_channels);
  }
  return call;
}

SparseCall AsPairs(Dice& dice, SparseCall call) {
  const int64_t taps = call.spec.rulebook_shape[0];
  const int64_t columns = call.spec.rulebook_shape[1];
  const int64_t length = columns + dice.Whole(0, 2);
  std::vector<int32_t> pairs(taps * 2 * length, -1);
  call.counts.assign(taps, 0);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (const int32_t output : Permutation<int32_t>(dice, columns)) {
      const int32_t input = call.rulebook[tap * columns + output];
      if (input < 0) continue;
      pairs[2 * tap * length + call.counts[tap]] = input;
      pairs[(2 * tap + 1) * length + call.counts[tap]++] = output;
    }
  }
  call.rulebook = std::move(pairs);
  call.spec.rulebook_shape = {taps, 2, length};
  call.spec.counts_shape = Shape{taps};
  return call;
}

}  // namespace gridsnip::testing

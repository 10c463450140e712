#include "gridsnip/client/load/array_problems.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "gridsnip/client/rounding.h"

namespace gridsnip::load {
namespace {

constexpr int64_t kMapChannels = 32;
constexpr int64_t kMapSide = 128;
constexpr Size kGrid = {8, 32};
constexpr int64_t kGridCells = kGrid.height * kGrid.width;

constexpr int64_t kItemValues = 64;
constexpr int64_t kColumns = 32;
constexpr int64_t kLongestRow = 48;

constexpr int64_t kTaps = 27;
constexpr int64_t kVoxelChannels = 64;

std::vector<float> Scatter(const std::vector<float>& grids, const std::vector<float>& gradient) {
  std::vector<float> sums(kMapChannels * kMapSide * kMapSide);
  for (int64_t point = 0; point < std::ssize(grids) / 2; ++point) {
    const float x = (grids[2 * point] + 1) * kMapSide / 2 - 0.5;
    const float y = (grids[2 * point + 1] + 1) * kMapSide / 2 - 0.5;
    const float* cell =
        &gradient[point / kGridCells * kMapChannels * kGridCells + point % kGridCells];
    for (int tap = 0; tap < 4; ++tap) {
      const int64_t column = static_cast<int64_t>(x) + tap % 2;
      const int64_t row = static_cast<int64_t>(y) + tap / 2;
      const float weight = (1 - std::abs(x - column)) * (1 - std::abs(y - row));
      for (int64_t c = 0; c < kMapChannels; ++c) {
        sums[(c * kMapSide + row) * kMapSide + column] += weight * cell[c * kGridCells];
      }
    }
  }
  return sums;
}

// A third of the cells of a cube, in random order.
class Voxels {
 public:
  Voxels(int64_t count, Random& random)
      : side_(std::ceil(std::cbrt(3.0 * count))), cells_(side_ * side_ * side_) {
    std::iota(cells_.begin(), cells_.end(), 0);
    std::ranges::shuffle(cells_, random);
    cells_.resize(count);
  }

  [[nodiscard]] VoxelSet AsSet() const {
    std::vector<int32_t> coordinates;
    for (const int32_t cell : cells_) {
      coordinates.insert(coordinates.end(),
                         {0, cell / side_ / side_, cell / side_ % side_, cell % side_});
    }
    return {Tensor::Of({std::ssize(cells_), 4}, std::move(coordinates)),
            {.kernel_size = {3, 3, 3}, .submanifold = true}};
  }

  [[nodiscard]] int64_t CoordinateBytes() const { return std::ssize(cells_) * 4 * sizeof(int32_t); }

  // [27,N], by looking into a dense volume.
  [[nodiscard]] std::vector<float> Neighbours() const {
    std::vector<float> volume(side_ * side_ * side_, -1);
    for (size_t i = 0; i < cells_.size(); ++i) volume[cells_[i]] = i;
    std::vector<float> neighbours;
    for (int tap = 0; tap < kTaps; ++tap) {
      for (const int32_t cell : cells_) {
        const int z = cell / side_ / side_ + tap / 9 - 1;
        const int y = cell / side_ % side_ + tap / 3 % 3 - 1;
        const int x = cell % side_ + tap % 3 - 1;
        const bool inside = std::min({z, y, x}) >= 0 && std::max({z, y, x}) < side_;
        neighbours.push_back(inside ? volume[(z * side_ + y) * side_ + x] : -1);
      }
    }
    return neighbours;
  }

 private:
  int32_t side_;
  std::vector<int32_t> cells_;
};

std::vector<float> Convolve(const std::vector<float>& features, const std::vector<float>& filters,
                            const std::vector<float>& neighbours) {
  const int64_t voxels = std::ssize(neighbours) / kTaps;
  std::vector<float> sums(features.size());
  for (int64_t i = 0; i < std::ssize(neighbours); ++i) {
    const auto input = static_cast<int64_t>(neighbours[i]);
    if (input < 0) continue;
    float* sum = &sums[i % voxels * kVoxelChannels];
    for (int64_t from = 0; from < kVoxelChannels; ++from) {
      const float feature = features[input * kVoxelChannels + from];
      const float* weights = &filters[(i / voxels * kVoxelChannels + from) * kVoxelChannels];
      for (int64_t to = 0; to < kVoxelChannels; ++to) sum[to] += feature * weights[to];
    }
  }
  return sums;
}

Tensor AsFloat16(Shape shape, const std::vector<float>& values) {
  return RoundedTensor(ElementType::kFloat16, std::move(shape),
                       std::vector<double>(std::from_range, values));
}

}  // namespace

Problem MakeBackwardProblem(int64_t grids, Random& random) {
  // Upright grids on quarter pixels, whose cells are three quarters of a pixel apart.
  std::uniform_int_distribution<int64_t> quarters(4, 4 * (kMapSide - kGrid.width));
  std::vector<float> points;
  for (int64_t n = 0; n < grids; ++n) {
    const int64_t left = quarters(random);
    const int64_t top = quarters(random);
    for (int64_t i = 0; i < kGridCells; ++i) {
      for (const int64_t at : {left + i % kGrid.width * 3, top + i / kGrid.width * 3}) {
        points.push_back(at / (2.0 * kMapSide) - 1);
      }
    }
  }
  const Tensor regions = Tensor::Of({grids, kGrid.height, kGrid.width, 2}, std::move(points));
  const Tensor gradient = Tensor::Of({grids, kMapChannels, kGrid.height, kGrid.width},
                                     DrawSteps(grids * kMapChannels * kGridCells, 8, 1, random));
  const Tensor source = {ElementType::kFloat32, {kMapChannels, kMapSide, kMapSide}};
  return {
      .request = SampleBackwardRequest{.forward = {.sources = {{source, Layout::kChannelsFirst}},
                                                   .kind = RegionKind::kGrid,
                                                   .regions = regions},
                                       .output_gradient = gradient},
      .shape = source.shape,
      .solve = [=] { return Scatter(regions.Values<float>(), gradient.Values<float>()); },
      .tolerance = 1e-3};
}

Problem MakeRaggedProblem(int64_t rows, Random& random) {
  std::vector<int64_t> splits = {0};
  for (int64_t row = 0; row < rows; ++row) {
    const double length = kLongestRow * std::pow(std::uniform_real_distribution()(random), 3);
    splits.push_back(splits.back() + static_cast<int64_t>(length));
  }
  const Tensor values = Tensor::Of({splits.back(), kItemValues},
                                   DrawSteps(splits.back() * kItemValues, 1000, 1, random));
  const auto solve = [=] {
    const std::vector<float> items = values.Values<float>();
    std::vector<float> dense(rows * kColumns * kItemValues);
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(items.begin() + splits[row] * kItemValues,
                  std::min(splits[row + 1] - splits[row], kColumns) * kItemValues,
                  &dense[row * kColumns * kItemValues]);
    }
    return dense;
  };
  return {.request = RaggedToDenseRequest{values, Tensor::Of({rows + 1}, splits), kColumns},
          .shape = {rows, kColumns, kItemValues},
          .solve = solve};
}

Problem MakeRulebookProblem(int64_t voxels, Random& random) {
  const Voxels cube(voxels, random);
  return {.request = BuildRulebookRequest{cube.AsSet()},
          .type = ElementType::kInt32,
          .shape = {kTaps, voxels},
          .solve = [=] { return cube.Neighbours(); },
          .other_result_bytes = cube.CoordinateBytes()};
}

Problem MakeSparseProblem(int64_t voxels, Random& random) {
  const Voxels cube(voxels, random);
  // The sums stay far below 2048 steps, up to which float16 is exact.
  const Tensor features =
      AsFloat16({voxels, kVoxelChannels}, DrawSteps(voxels * kVoxelChannels, 2, 0.5, random));
  const Tensor filters =
      AsFloat16({3, 3, 3, kVoxelChannels, kVoxelChannels},
                DrawSteps(kTaps * kVoxelChannels * kVoxelChannels, 2, 0.125, random));
  const auto solve = [=] {
    return Convolve(features.Values<float>(), filters.Values<float>(), cube.Neighbours());
  };
  return {.request =
              SparseConvRequest{.features = features, .filters = filters, .rulebook = cube.AsSet()},
          .type = ElementType::kFloat16,
          .shape = features.shape,
          .solve = solve,
          .other_result_bytes = cube.CoordinateBytes()};
}

}  // namespace gridsnip::load

// Rulebooks and sparse convolutions, and their plain oracle, against libtorch's dense convolution.

#include <ATen/ops/convolution.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <optional>
#include <vector>

#include "gridsnip/tests/kernels/oracle.h"
#include "gridsnip/tests/kernels/random_voxels.h"
#include "gridsnip/tests/kernels/voxel_backend.h"
#include "gridsnip/tests/kernels/voxel_oracle.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

constexpr int64_t kBatches = 3;

at::Tensor Cells(const std::vector<int32_t>& coordinates, int64_t dimensions) {
  return at::tensor(coordinates).to(at::kLong).view({-1, dimensions + 1});
}

c10::List<std::optional<at::Tensor>> Places(const at::Tensor& cells) {
  c10::List<std::optional<at::Tensor>> places;
  for (const at::Tensor& column : cells.unbind(1)) places.push_back(column);
  return places;
}

// [B,C,extents...], from rows [N,C].
at::Tensor Scatter(const at::Tensor& rows, const at::Tensor& cells, Shape shape) {
  shape.insert(shape.begin(), kBatches);
  shape.push_back(rows.size(1));
  return at::zeros(shape, at::kDouble).index_put_(Places(cells), rows).movedim(-1, 1);
}

// Where a window holds any voxel: [B,extents...].
at::Tensor Reached(const VoxelOptions& options, const at::Tensor& cells) {
  const at::Tensor voxels =
      Scatter(at::ones({cells.size(0), 1}, at::kDouble), cells, options.spatial_shape);
  const at::Tensor window = at::ones(options.kernel_size, at::kDouble).unsqueeze(0).unsqueeze(0);
  return at::convolution(voxels, window, {}, options.stride, options.padding, options.dilation,
                         false, {0}, 1)
      .squeeze(1);
}

// `from` lies in a volume of `extents`. An inverse leads back to the options' spatial shape.
at::Tensor DenseSums(const SparseCall& call, const VoxelOptions& options, const at::Tensor& from,
                     const Shape& extents, const at::Tensor& to) {
  const SparseConvSpec& spec = call.spec;
  Shape left_over(extents.size());
  for (size_t d = 0; d < extents.size() && spec.inverse; ++d) {
    const int64_t span = (options.kernel_size[d] - 1) * options.dilation[d] + 1;
    left_over[d] = (options.spatial_shape[d] + 2 * options.padding[d] - span) % options.stride[d];
  }
  const at::Tensor filters =
      at::tensor(call.filters).view(spec.filters_shape).movedim({-2, -1}, {0, 1});
  const at::Tensor dense = at::convolution(
      Scatter(at::tensor(call.features).view(spec.features_shape), from, extents),
      (spec.inverse ? filters : filters.transpose(0, 1)).contiguous(),
      spec.bias_shape ? std::optional(at::tensor(call.bias)) : std::nullopt, options.stride,
      options.padding, options.dilation, spec.inverse, left_over, 1);
  return (spec.relu ? dense.relu() : dense).movedim(1, -1).index(Places(to)).flatten();
}

using DenseConvolutionTest = VoxelBackendTest;
GRIDSNIP_ON_EACH_BACKEND(DenseConvolutionTest);

TEST_P(DenseConvolutionTest, AgreesAtEveryOutputForwardAndInverse) {
  for (int seed = 0; seed < 96; ++seed) {
    Dice dice(seed);
    const VoxelCall voxels = RandomVoxelCall(seed);
    SCOPED_TRACE(Describe(voxels));
    const VoxelOptions options = FullOptions(voxels);
    const BuiltRulebook built = Build(voxels);
    ASSERT_OK(built.status);
    const at::Tensor inputs = Cells(voxels.coordinates, voxels.dimensions);
    const at::Tensor outputs = Cells(built.outputs, voxels.dimensions);
    const at::Tensor reached = Reached(options, inputs);
    ASSERT_TRUE(outputs.equal(options.submanifold ? inputs : reached.nonzero()));

    const Layer layer = {kFloatingTypes[seed / 6 % 4], options.kernel_size, dice.Whole(1, 9),
                         dice.Whole(1, 20)};
    for (const bool inverse : {false, true}) {
      SparseCall call = RandomLayerCall(dice, layer, built.neighbours, voxels.count(), inverse);
      if (dice.OneIn(2)) call = AsPairs(dice, call);
      const at::Tensor expected =
          inverse ? DenseSums(call, options, outputs, reached.sizes().slice(1).vec(), inputs)
                  : DenseSums(call, options, inputs, options.spatial_shape, outputs);
      EXPECT_TRUE(at::tensor(PlainConvolution(call)).allclose(expected, 0, 1e-11))
          << Describe(call);
      const double slack = 2000 * Roundoff(CoordinateType(layer.type));
      EXPECT_TRUE(at::tensor(Convolve(call).values).allclose(expected, Roundoff(layer.type), slack))
          << Describe(call);
    }
  }
}

}  // namespace
}  // namespace gridsnip::testing

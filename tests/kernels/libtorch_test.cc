// Every backend against libtorch's own sampler in float64, and the operators as C++ calls them.

#include <ATen/ops/arange.h>
#include <ATen/ops/grid_sampler.h>
#include <ATen/ops/grid_sampler_2d_backward.h>
#include <ATen/ops/tensor.h>

#include <array>
#include <vector>

#include "gmock/gmock.h"
#include "gridsnip/kernels/torch/operators.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

using LibtorchTest = BackendTest;
GRIDSNIP_ON_EACH_BACKEND(LibtorchTest);

auto IsNear(const at::Tensor& tensor, double tolerance) {
  const at::Tensor dense = tensor.to(at::kDouble).contiguous();
  const double* first = dense.const_data_ptr<double>();
  return ::testing::Pointwise(::testing::DoubleNear(tolerance),
                              std::vector(first, first + dense.numel()));
}

TEST_P(LibtorchTest, GridSamplerAndItsGradientsAgree) {
  // The enumerators of the filters and of these paddings have libtorch's numbers.
  for (int seed = 0; seed < 2 * 3 * 3 * 2 * 4; ++seed) {
    const ElementType type = seed % 2 == 0 ? ElementType::kFloat32 : ElementType::kFloat64;
    const int filter = seed / 2 % 3;
    const int padding = seed / 6 % 3;
    const bool align_corners = seed / 18 % 2 == 1;
    const Size size = std::array<Size, 4>{{{9, 17}, {1, 5}, {5, 1}, {1, 1}}}[seed / 36];
    Call call = {.type = type,
                 .images = {{size.height, size.width, 3, Layout::kChannelsFirst,
                             RandomValues(seed, type, 3 * size.height * size.width)}},
                 .shape = {1, 20, 21, 2},
                 .regions = RandomValues(~seed, type, 20 * 21 * 2),
                 .options = {.filter = static_cast<Filter>(filter),
                             .padding = static_cast<Padding>(padding),
                             .align_corners = align_corners},
                 .gradient = {.regions = true},
                 .output_gradient = RandomValues(seed + 1000, type, 3 * 20 * 21)};
    // Exact in float32, so that many points lie right on an edge, a pixel or a tie.
    for (double& coordinate : call.regions) coordinate /= 32;
    SCOPED_TRACE(Describe(call));

    const at::Tensor image =
        at::tensor(call.images[0].values).view({1, 3, size.height, size.width});
    const at::Tensor grid = at::tensor(call.regions).view(call.shape);
    const at::Tensor expected = at::grid_sampler(image, grid, filter, padding, align_corners);
    const auto [by_image, by_grid] =
        at::grid_sampler_2d_backward(at::tensor(call.output_gradient).view_as(expected), image,
                                     grid, filter, padding, align_corners, {true, true});
    const double tolerance = type == ElementType::kFloat32 ? 2e-4 : 1e-11;
    EXPECT_THAT(Sample(call).values, IsNear(expected, tolerance));
    const Gradients gradients = Backward(call);
    EXPECT_THAT(gradients.sources, IsNear(by_image, 100 * tolerance));
    EXPECT_THAT(gradients.regions, IsNear(by_grid, 2000 * tolerance));
  }
}

TEST(OperatorsTest, CanBeCalledFromCpp) {
  const at::Tensor image = at::arange(12.0).view({1, 3, 4});
  const at::Tensor crop = ops::Crop(
      {.images = {image}, .regions = at::tensor({1, 1, 4, 3}).view({1, 4}), .kind = "boxes"});
  EXPECT_TRUE(crop[0].equal(image.slice(1, 1).slice(2, 1)));
  EXPECT_THROW(ops::RegionCountsToIndices(at::tensor({2, 0, 1}), 4), c10::ValueError);
}

}  // namespace
}  // namespace gridsnip::testing

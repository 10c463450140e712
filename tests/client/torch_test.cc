#include "gridsnip/client/torch.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/grid_sampler_2d.h>
#include <ATen/ops/grid_sampler_2d_backward.h>

#include <string>
#include <utility>
#include <vector>

#include "gridsnip/client/client.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;

// From -1 to 1, in no order that a wrong stride would keep.
at::Tensor Scrambled(at::IntArrayRef shape) {
  return at::arange(c10::multiply_integers(shape), at::kDouble).square().sin().reshape(shape);
}

const void* Address(const Tensor& tensor) { return tensor.bytes.TryFlat().value().data(); }

TEST(TorchAdapter, EveryElementTypeKeepsItsValues) {
  for (const auto& [torch_type, name] : {std::pair(at::kByte, "uint8"),
                                         {at::kUInt16, "uint16"},
                                         {at::kHalf, "float16"},
                                         {at::kBFloat16, "bfloat16"},
                                         {at::kFloat, "float32"},
                                         {at::kDouble, "float64"},
                                         {at::kInt, "int32"},
                                         {at::kLong, "int64"}}) {
    const at::Tensor transposed = at::arange(6).to(torch_type).reshape({2, 3}).t();
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, FromTorch(transposed));
    EXPECT_EQ(Name(tensor.type), name);
    EXPECT_THAT(tensor.Values<double>(), ElementsAre(0, 3, 1, 4, 2, 5)) << name;
    EXPECT_TRUE(ToTorch(tensor).value().equal(transposed)) << name;
  }
}

TEST(TorchAdapter, DenseMemoryIsSharedInBothFormatsAndBothWays) {
  for (const auto format : {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast}) {
    const at::Tensor images = Scrambled({2, 3, 5, 4}).contiguous(format);
    ASSERT_OK_AND_ASSIGN(const Source source, SourceFromTorch(images));
    EXPECT_EQ(Address(std::get<Tensor>(source.content)), images.const_data_ptr());
    ASSERT_OK_AND_ASSIGN(const at::Tensor back,
                         ImagesToTorch(std::get<Tensor>(source.content), *source.layout));
    EXPECT_TRUE(back.is_contiguous(format));
    EXPECT_TRUE(back.equal(images));
    EXPECT_EQ(back.const_data_ptr(), images.const_data_ptr());
  }
}

TEST(TorchAdapter, ShortMisalignedAndEmptyBytesMakeSoundTensors) {
  const absl::Cord ones = Tensor::Of({1000}, std::vector<float>(1000, 1)).bytes;
  absl::Cord shifted("x" + std::string(ones));
  shifted.RemovePrefix(1);
  for (const absl::Cord& bytes : {ones.Subcord(0, 8), shifted, absl::Cord()}) {
    const int64_t count = bytes.size() / sizeof(float);
    ASSERT_OK_AND_ASSIGN(const at::Tensor tensor, ToTorch({ElementType::kFloat32, {count}, bytes}));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % sizeof(float), 0);
    EXPECT_EQ(tensor.sum().item<float>(), count);
  }
}

TEST(TorchAdapter, WhatHasNoCounterpartIsRefused) {
  EXPECT_THAT(FromTorch(at::arange(3).to(at::kComplexFloat)), IsInvalid("has type ComplexFloat"));
  EXPECT_THAT(SourceFromTorch(Scrambled({1, 2, 2}).to_sparse()), IsInvalid("sparse"));
  EXPECT_THAT(SourceFromTorch(at::Tensor()), IsInvalid("undefined"));
  EXPECT_THAT(ToTorch({ElementType::kFloat32, {2}}), IsInvalid("expected 8"));
}

TEST(TorchAdapter, TheServerAgreesWithGridSamplerForwardAndBackward) {
  ASSERT_OK_AND_ASSIGN(const auto server, ServerProcess::Start());
  const Client client(server->address());
  const at::Tensor images = Scrambled({2, 3, 9, 7}).contiguous(at::MemoryFormat::ChannelsLast);
  const at::Tensor grid = Scrambled({2, 60, 70, 2}).mul(1.1);
  const at::Tensor incoming = Scrambled({2, 3, 60, 70});
  const SampleRequest request{.sources = {SourceFromTorch(images).value()},
                              .regions = FromTorch(grid).value(),
                              .indices = FromTorch(at::arange(2)).value(),
                              .options = {.output_layout = Layout::kChannelsFirst}};

  ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(request));
  EXPECT_TRUE(
      ToTorch(reply.output).value().allclose(at::grid_sampler_2d(images, grid, 0, 0, false)));

  ASSERT_OK_AND_ASSIGN(
      const SampleBackwardReply gradients,
      client.SampleBackward({request, FromTorch(incoming).value(), {.regions = true}}));
  const auto [of_images, of_grid] =
      at::grid_sampler_2d_backward(incoming, images, grid, 0, 0, false, {true, true});
  EXPECT_TRUE(ImagesToTorch(gradients.source_gradients[0], *request.sources[0].layout)
                  .value()
                  .allclose(of_images));
  EXPECT_TRUE(ToTorch(*gradients.region_gradient).value().allclose(of_grid));
}

}  // namespace
}  // namespace gridsnip::testing

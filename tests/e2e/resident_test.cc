// The life of a resident tensor: its budget, its release, its expiry and its second upload.
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gridsnip/tests/e2e/dense_conv.h"
#include "gridsnip/tests/e2e/local_fixture.h"

namespace gridsnip::testing {
namespace {

class ResidentTest : public LocalFixture {
 protected:
  [[nodiscard]] SampleRequest WithResidentSources(SampleRequest request,
                                                  const UploadOptions& options = {}) const {
    for (Source& source : request.sources) source = client.Upload(source, options).value();
    return request;
  }

  [[nodiscard]] bool AwaitResident(int64_t count) const {
    return AwaitCounters(client, [=](const auto& now) { return now.resident_tensors == count; });
  }
};
GRIDSNIP_ON_EACH_DEVICE(ResidentTest);

TEST_P(ResidentTest, ATensorComesBackAsItWentAndLastsUntilItsLastCopyGoes) {
  const Tensor tensor = RandomPixels({700, 900}, 1, ElementType::kFloat32);
  std::optional<Tensor> first = client.Upload(tensor).value();
  std::optional<Tensor> second = first;
  EXPECT_TRUE(first->bytes.empty());
  EXPECT_GE(Counters().resident_bytes_in_use, tensor.bytes.size());
  first.reset();
  EXPECT_TRUE(client.Fetch(*second).value().bytes == tensor.bytes);
  EXPECT_EQ(Counters().requests, 2) << "it had to be uploaded again";
  second.reset();
  EXPECT_TRUE(AwaitResident(0));
}

TEST_P(ResidentTest, AnEncodedImageIsDecodedWithItsOptionsAndKeepsItsScale) {
  SampleRequest request = JpegRequest(1);
  request.sources[0].scale = 0.5;
  request.image_options.color_mode = ColorMode::kBgr;
  ExpectRight(request, client.Sample(WithResidentSources(request, {request.image_options})));
  EXPECT_THAT(client.Upload(Source{EncodedImage{absl::Cord("GIF89a")}}), IsInvalid("JPEG"));
}

TEST_P(ResidentTest, ACallKeepsItsTensorsAlive) {
  const SampleRequest request = QuadsRequest();
  for (int i = 0; i < 50; ++i) {
    Pending reply = client.SampleAsync(WithResidentSources(request, {.keep_data = false}));
    ExpectRight(request, reply.get());
  }
}

TEST_P(ResidentTest, AHandleMustBeKnownAndAgreeWithItsTensor) {
  std::vector<Tensor> tensors(20);
  std::set<std::string> starts;
  for (Tensor& tensor : tensors) {
    tensor = client.Upload(RandomPixels({4, 6}, 1)).value();
    ASSERT_EQ(tensor.place->id().size(), 16);
    starts.insert(tensor.place->id().substr(0, 6));
    starts.insert(tensor.place->id().substr(10));
  }
  EXPECT_EQ(starts.size(), 40);

  Tensor tensor = tensors[0];
  tensor.shape = {2, 12};
  EXPECT_OK(client.Fetch(tensor));
  tensor.shape = {5, 6};
  EXPECT_THAT(client.Fetch(tensor), IsInvalid("expected 24 bytes of uint8"));
  tensor = {ElementType::kFloat32, {6}, {}, tensor.place};
  EXPECT_THAT(client.Fetch(tensor), IsInvalid("expected 24 bytes of uint8"));
  std::string handle = tensor.place->id();
  handle.back() ^= 1;
  tensor.place = std::make_shared<Place>(Storage::kResident, handle);
  EXPECT_THAT(client.Fetch(tensor), IsNotFound("--resident-seconds"));
  EXPECT_OK(ReleaseHandle(server->address(), tensor));
  EXPECT_EQ(Counters().resident_tensors, 20);
}

TEST_P(ResidentTest, TheBudgetRefusesWhatDoesNotFitAndEvictsNothing) {
  Restart({"--resident-bytes=1MB"});
  const Tensor tensor = RandomPixels({400'000}, 1);
  std::optional<Tensor> first = client.Upload(tensor, {.keep_data = false}).value();
  ASSERT_OK_AND_ASSIGN(const Tensor second, client.Upload(tensor, {.keep_data = false}));
  EXPECT_THAT(client.Upload(tensor), IsPastLimit("--resident-bytes"));
  SampleRequest request = BoxesRequest(1, {9, 9}, 1, {400, 400});
  request.result = ResultPlace::Resident();
  EXPECT_THAT(client.Sample(request), IsPastLimit("--resident-bytes"));
  EXPECT_OK(client.Fetch(*first));

  first.reset();
  ASSERT_TRUE(
      AwaitCounters(client, [](const auto& now) { return now.resident_bytes_in_use < 5e5; }));
  EXPECT_OK(client.Sample(request));
  EXPECT_TRUE(client.Fetch(second).value().bytes == tensor.bytes);
}

TEST_P(ResidentTest, WhatExpiredIsUploadedAgainIfItsDataWasKept) {
  Restart({"--resident-seconds=1"});
  const SampleRequest request = JpegRequest(1);
  const SampleRequest kept = WithResidentSources(request);
  const SampleRequest dropped = WithResidentSources(request, {.keep_data = false});
  ASSERT_TRUE(
      AwaitCounters(client, [](const auto& now) { return now.resident_bytes_in_use == 0; }));
  EXPECT_THAT(client.Sample(dropped), IsNotFound("went unused for 1 s"));
  ExpectRight(request, client.Sample(kept));
}

TEST_P(ResidentTest, AfterARestartConcurrentCallsShareOneUploadOfEachTensor) {
  const SampleRequest request = QuadsRequest();
  const SampleRequest resident = WithResidentSources(request);
  for (const Client& caller : {client, client.Streaming()}) {
    Restart();
    std::vector<Pending> replies(40);
    for (Pending& reply : replies) reply = caller.SampleAsync(resident);
    for (Pending& reply : replies) ExpectRight(request, reply.get());
    EXPECT_EQ(Counters().launched_requests, 40 + 3);
    EXPECT_EQ(Counters().resident_tensors, 3);
  }
}

TEST_P(ResidentTest, OnlyTheLostTensorOfARequestIsUploadedAgain) {
  const SampleRequest request = QuadsRequest();
  SampleRequest resident = WithResidentSources(request);
  ASSERT_OK(ReleaseHandle(server->address(), std::get<Tensor>(resident.sources[1].content)));
  ExpectRight(request, client.Sample(resident));
  EXPECT_EQ(Counters().launched_requests, 3 + 1 + 1);

  ASSERT_OK_AND_ASSIGN(resident.regions, client.Upload(request.regions, {.keep_data = false}));
  ASSERT_OK(ReleaseHandle(server->address(), resident.regions));
  EXPECT_THAT(client.Sample(resident), IsNotFound("the handle of regions"));
  EXPECT_EQ(Counters().launched_requests, 5 + 1);
}

TEST_P(ResidentTest, AGradientsLostInputIsFoundBehindSourcesThatAreNotSent) {
  SampleRequest forward = BoxesRequest(1);
  FirstPixels(forward) = RandomValues({40, 60, 3}, 2, 0, 1);
  SampleBackwardRequest request{
      forward, RandomValues({3, 8, 12, 3}, 3, -1, 1), {.repeatable = true}};
  ASSERT_OK_AND_ASSIGN(const SampleBackwardReply expected, client.SampleBackward(request));
  request.forward = WithResidentSources(forward);
  ASSERT_OK_AND_ASSIGN(request.output_gradient, client.Upload(request.output_gradient));
  Restart();
  ASSERT_OK_AND_ASSIGN(const SampleBackwardReply reply, client.SampleBackward(request));
  EXPECT_TRUE(reply.source_gradients[0].bytes == expected.source_gradients[0].bytes);
  EXPECT_EQ(Counters().resident_tensors, 1);
}

TEST_P(ResidentTest, ASecondUploadThatFailsGivesItsOwnError) {
  const SampleRequest resident = WithResidentSources(BoxesRequest(1));
  Restart({"--resident-bytes=1000"});
  EXPECT_THAT(client.Sample(resident), IsPastLimit("--resident-bytes"));
}

TEST_P(ResidentTest, ABuiltRulebookServesBothDirectionsButNotOtherFeatures) {
  const VoxelSet voxels = RandomVoxels(
      {.kernel_size = {3, 3}, .spatial_shape = {12, 13}, .stride = {2}, .padding = {1}}, 90, 1);
  const Wiring wiring(voxels);
  ASSERT_OK_AND_ASSIGN(const BuildRulebookReply built,
                       client.BuildRulebook({voxels, ResultPlace::Resident()}));
  SparseConvRequest layer = RandomLayer(voxels, ElementType::kFloat32, 5, 6, 2);
  layer.rulebook = NeighbourTable{built.neighbours};
  ExpectConvolved(wiring, layer, client.SparseConv(layer).value().output);

  layer.features = RandomFloats(ElementType::kFloat32, {89, 5}, 3);
  EXPECT_THAT(client.SparseConv(layer), IsInvalid("features has 89 rows; expected 90"));
  layer.features = RandomFloats(ElementType::kFloat32, {91, 5}, 3);
  EXPECT_THAT(client.SparseConv(layer), IsInvalid("features has 91 rows; expected 90"));

  layer.features = RandomFloats(ElementType::kFloat32, {wiring.outputs, 5}, 4);
  layer.inverse = true;
  layer.outputs = wiring.inputs;
  ExpectConvolved(wiring.Transposed(), layer, client.SparseConv(layer).value().output);
}

TEST_P(ResidentTest, AnUploadedRulebookIsCheckedLikeAnInlineOne) {
  SparseConvRequest layer{.features = RandomValues({2, 1}, 1, 0, 1),
                          .filters = RandomValues({1, 1, 1, 1}, 2, 0, 1)};
  layer.rulebook = NeighbourTable{client.Upload(Tensor::Of<int32_t>({1, 2}, {0, 1 << 30})).value()};
  EXPECT_THAT(client.SparseConv(layer), IsInvalid("1073741824"));
}

}  // namespace
}  // namespace gridsnip::testing

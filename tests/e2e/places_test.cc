// Every operation gives the bits of its inline call, which other tests check, wherever its inputs
// and results lie.
#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "gridsnip/proto/request_tensors.h"
#include "gridsnip/tests/e2e/dense_conv.h"
#include "gridsnip/tests/e2e/local_fixture.h"

namespace gridsnip::testing {
namespace {

using enum Storage;
using Tensors = std::vector<Tensor>;

Tensors ResultsOf(const SampleReply& reply) { return {reply.output}; }
Tensors ResultsOf(const RaggedToDenseReply& reply) { return {reply.output}; }
Tensors ResultsOf(const CopyReply& reply) { return {reply.tensor}; }

Tensors ResultsOf(const SampleBackwardReply& reply) {
  Tensors results = reply.source_gradients;
  if (reply.region_gradient) results.push_back(*reply.region_gradient);
  return results;
}

Tensors ResultsOf(const BuildRulebookReply& reply) {
  return {reply.neighbours, reply.output_voxels.coordinates};
}

Tensors ResultsOf(const SparseConvReply& reply) {
  if (!reply.output_voxels) return {reply.output};
  return {reply.output, reply.output_voxels->coordinates};
}

const VoxelOptions kStrided = {
    .kernel_size = {3, 3, 3}, .spatial_shape = {7, 9, 8}, .stride = {2}, .padding = {1}};
const VoxelOptions kSubmanifold = {
    .kernel_size = {3, 3, 3}, .submanifold = true, .spatial_shape = {7, 9, 8}};

class PlacesTest : public LocalFixture {
 protected:
  template <typename Request, typename Reply>
  using Method = absl::StatusOr<Reply> (Client::*)(const Request&, const CallOptions&) const;

  template <typename Request, typename Reply>
  void ExpectSameEverywhere(Method<Request, Reply> method, const Request& request) {
    ASSERT_OK_AND_ASSIGN(const Reply plain, (client.*method)(request, {}));
    const Tensors expected = ResultsOf(plain);
    ASSERT_OK_AND_ASSIGN(const SharedBuffer buffer, client.CreateSharedBuffer(2 * kHalf));
    // Tensor i goes to place `first + i * step`: all to the same one, and then mixed.
    for (int mix = 0; mix < 6; ++mix) {
      for (const Storage result : {kInline, kResident, kShared}) {
        SCOPED_TRACE(absl::StrCat("mix ", mix, ", result ", static_cast<int>(result)));
        std::memset(buffer.data(), 0xA5, buffer.size());
        Request moved = request;
        MoveInputs(moved, /*first=*/mix % 3, /*step=*/mix / 3, buffer);
        moved.result = result == kShared ? buffer.Result(kHalf, kHalf) : ResultPlace{result};
        ASSERT_OK_AND_ASSIGN(const Reply reply, (client.*method)(moved, {}));
        ExpectResults(ResultsOf(reply), result, expected, buffer);
      }
    }
  }

 private:
  static constexpr int64_t kHalf = 1 << 20;

  void MoveInputs(auto& request, int first, int step, const SharedBuffer& buffer) {
    int64_t end = 0;
    proto::ForEachTensor(request, [&](std::string_view, Tensor& tensor, proto::TensorUse) {
      const auto storage = static_cast<Storage>(first % 3);
      first += step;
      if (storage == kResident) tensor = client.Upload(tensor).value();
      if (storage != kShared) return;
      // As badly aligned as is allowed.
      const int64_t offset = (end / 64 + 1) * 64 + ElementSize(tensor.type);
      end = offset + tensor.bytes.size();
      tensor.CopyTo(buffer.data() + offset);
      tensor = buffer.View(tensor.type, tensor.shape, offset).value();
    });
  }

  void ExpectResults(const Tensors& results, Storage storage, const Tensors& expected,
                     const SharedBuffer& buffer) {
    ASSERT_EQ(results.size(), expected.size());
    int64_t end = kHalf;
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = results[i];
      ASSERT_EQ(result.place != nullptr ? result.place->storage() : kInline, storage);
      ASSERT_OK_AND_ASSIGN(const Tensor fetched, client.Fetch(result));
      EXPECT_EQ(fetched.type, expected[i].type);
      EXPECT_EQ(fetched.shape, expected[i].shape);
      EXPECT_TRUE(fetched.bytes == expected[i].bytes) << "result " << i;
      EXPECT_TRUE(result.bytes == (storage == kResident ? absl::Cord() : expected[i].bytes));
      if (storage != kShared) continue;
      end = std::max<int64_t>(end, result.place->offset() + result.bytes.size());
    }
    // Results are padded to at most this.
    constexpr int64_t kPadding = 256;
    EXPECT_TRUE(std::all_of(buffer.data() + end + kPadding, buffer.data() + buffer.size(),
                            [](std::byte value) { return value == std::byte{0xA5}; }));
  }
};
GRIDSNIP_ON_EACH_DEVICE(PlacesTest);

TEST_P(PlacesTest, Sample) {
  for (const char* option : {"packed", "natural", "indices", "grid", "points", "affine"}) {
    SCOPED_TRACE(option);
    SampleRequest request = QuadsRequest();
    EveryOption().at(option)(request);
    ExpectSameEverywhere(&Client::Sample, request);
  }
  ExpectSameEverywhere(&Client::Sample, JpegRequest(1));
  ExpectSameEverywhere(&Client::Sample, BoxesRequest(2, {40, 60}, /*count=*/0));
}

TEST_P(PlacesTest, SampleOfABatchAtAGridThatMustBeConverted) {
  ExpectSameEverywhere(
      &Client::Sample,
      {.sources = {{RandomPixels({2, 5, 9, 11}, 1, ElementType::kFloat16), Layout::kChannelsFirst}},
       .regions = RandomFloats(ElementType::kFloat16, {3, 4, 5, 2}, 2),
       .indices = Tensor::Of<int32_t>({3}, {1, 0, 1})});
}

TEST_P(PlacesTest, SampleOverAStream) {
  const Client unary = client;
  client = unary.Streaming();
  ExpectSameEverywhere(&Client::Sample, QuadsRequest());
  client = unary;
}

TEST_P(PlacesTest, SampleBackward) {
  SampleBackwardRequest request{QuadsRequest()};
  UseRegions(RegionKind::kGrid, RandomValues({3, 5, 6, 2}, 1, -1.2, 1.2))(request.forward);
  for (Source& source : request.forward.sources) {
    source.content = RandomValues(std::get<Tensor>(source.content).shape, 2, 0, 1);
  }
  for (const bool regions : {false, true}) {
    request.options = {.regions = regions, .repeatable = true};
    request.output_gradient =
        RandomFloats(regions ? ElementType::kFloat32 : ElementType::kFloat16, {3, 5, 6, 3}, 3);
    ExpectSameEverywhere(&Client::SampleBackward, request);
  }
}

TEST_P(PlacesTest, RaggedToDense) {
  for (const ElementType type : {ElementType::kUint8, ElementType::kFloat32}) {
    ExpectSameEverywhere(&Client::RaggedToDense,
                         {.values = RandomPixels({11, 4}, 1, type),
                          .row_splits = Tensor::Of<int32_t>({5}, {0, 2, 2, 9, 11}),
                          .columns = 4,
                          .default_value = RandomPixels({4}, 2, type)});
  }
}

TEST_P(PlacesTest, BuildRulebook) {
  for (const VoxelOptions& options : {kStrided, kSubmanifold}) {
    ExpectSameEverywhere(&Client::BuildRulebook, {RandomVoxels(options, 150, 1)});
  }
}

TEST_P(PlacesTest, SparseConv) {
  const VoxelSet voxels = RandomVoxels(kStrided, 150, 1);
  const Wiring wiring(voxels);
  for (const ElementType type : {ElementType::kFloat16, ElementType::kFloat32}) {
    SparseConvRequest layer = RandomLayer(voxels, type, 16, 32, 2);
    ExpectSameEverywhere(&Client::SparseConv, layer);
    layer.rulebook = NeighbourTable{Tensor::Of({wiring.taps, wiring.outputs}, wiring.Neighbours())};
    ExpectSameEverywhere(&Client::SparseConv, layer);
    layer.rulebook = wiring.Pairs();
    layer.outputs = wiring.outputs;
    ExpectSameEverywhere(&Client::SparseConv, layer);
  }
}

TEST_P(PlacesTest, Copy) {
  for (const Shape& shape : {Shape{3, 1001}, Shape{}, Shape{0, 5}}) {
    ExpectSameEverywhere(&Client::Copy, {RandomPixels(shape, 1, ElementType::kInt64)});
  }
  ExpectSameEverywhere(&Client::Copy, {JpegRequest(1).sources[0].content});
}

}  // namespace
}  // namespace gridsnip::testing

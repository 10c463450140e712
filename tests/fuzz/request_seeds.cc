// Small, valid requests of every operation.
#include <algorithm>

#include "gridsnip/codecs/jpeg_codec.h"
#include "gridsnip/codecs/png_codec.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/fuzz/fuzzer.h"
#include "gridsnip/tests/fuzz/request_input.h"

namespace gridsnip::fuzz {
namespace {

using testing::RandomPixels;
using testing::RandomValues;
using Inputs = std::vector<std::string>;

void Add(const google::protobuf::Message& message, Inputs& seeds) {
  const auto* rpc = std::ranges::find(kRpcs, message.GetDescriptor(),
                                      [](const Rpc& one) { return one.request.GetDescriptor(); });
  seeds.push_back(static_cast<char>(rpc - kRpcs.begin()) + message.SerializeAsString());
}

template <typename Wire, typename Request>
Wire ToWire(const Request& request) {
  Wire message;
  proto::Write(request, message);
  return message;
}

SampleRequest SmallQuads(ElementType type) {
  SampleRequest request = testing::QuadsRequest();
  request.sources[0].content = RandomPixels({5, 9, 3}, 1, type);
  request.sources[1].content = RandomPixels({6, 2, 3}, 2, type);
  request.sources[2].content = RandomPixels({1, 1, 3}, 3, type);
  request.options.size = Size{2, 5};
  return request;
}

void AddSamples(Inputs& seeds) {
  for (const auto& [name, change] : testing::EveryOption()) {
    SampleRequest request = SmallQuads(ElementType::kUint8);
    change(request);
    Add(ToWire<v1::SampleRequest>(request), seeds);
  }
  // One source and one region, so that any number can change alone.
  for (const ElementType type : {ElementType::kUint8, ElementType::kFloat32}) {
    SampleRequest request = testing::BoxesRequest(1, {4, 40}, 1, {2, 33});
    request.sources[0].content = RandomPixels({5, 40, 3}, 1, type);
    request.regions = Tensor::Of<float>({1, 4}, {1, 1, 34, 3});
    Add(ToWire<v1::SampleRequest>(request), seeds);
    request.sources[0] = {RandomPixels({3, 5, 40}, 1, type), Layout::kChannelsFirst};
    v1::SampleStreamRequest message;
    proto::Write(request, *message.mutable_request());
    Add(message, seeds);
  }
}

void AddGradients(Inputs& seeds) {
  for (const auto& [name, change] : testing::EveryOption()) {
    SampleBackwardRequest request = {SmallQuads(ElementType::kFloat32)};
    change(request.forward);
    const RegionKind kind = request.forward.kind;
    request.options.regions = ListsCoordinates(kind);
    request.output_gradient = RandomValues(kind == RegionKind::kGrid     ? Shape{3, 5, 6, 3}
                                           : kind == RegionKind::kPoints ? Shape{3, 3}
                                                                         : Shape{3, 2, 5, 3},
                                           1, -1, 1);
    Add(ToWire<v1::SampleBackwardRequest>(request), seeds);
  }
}

void AddImages(Inputs& seeds) {
  const Tensor pixels = RandomPixels({4, 6, 3}, 1);
  for (const auto& file : {codecs::EncodeJpeg(pixels, 20), codecs::EncodePng(pixels)}) {
    const EncodedImage image = {absl::Cord(file.value())};
    SampleRequest request = testing::BoxesRequest(1, {4, 6});
    request.sources[0] = {image};
    Add(ToWire<v1::SampleRequest>(request), seeds);
    Add(ToWire<v1::CopyRequest>(CopyRequest{image}), seeds);
  }
  Add(ToWire<v1::CopyRequest>(CopyRequest{pixels}), seeds);
}

void AddRaggedRows(Inputs& seeds) {
  RaggedToDenseRequest request = {RandomPixels({7, 2}, 1), Tensor::Of<int64_t>({4}, {0, 1, 1, 7}),
                                  /*columns=*/3};
  Add(ToWire<v1::RaggedToDenseRequest>(request), seeds);
  request.default_value = RandomPixels({2}, 2);
  Add(ToWire<v1::RaggedToDenseRequest>(request), seeds);
}

void AddVoxels(Inputs& seeds) {
  const Tensor flat = Tensor::Of<int32_t>({4, 3}, {0, 0, 0, 0, 0, 1, 0, 2, 2, 1, 2, 2});
  const Tensor solid =
      Tensor::Of<int64_t>({4, 4}, {0, 0, 0, 0, 0, 0, 1, 1, 0, 2, 2, 2, 1, 2, 2, 2});
  SparseConvRequest conv = {.features = RandomValues({4, 2}, 1, -1, 1),
                            .bias = RandomValues({5}, 2, -1, 1)};
  for (const Tensor& coordinates : {flat, solid}) {
    const size_t dimensions = coordinates.shape[1] - 1;
    Shape filters(dimensions, 3);
    filters.insert(filters.end(), {2, 5});
    conv.filters = RandomValues(filters, 3, -1, 1);
    for (const VoxelOptions& options :
         {VoxelOptions{{3}, /*submanifold=*/true},
          VoxelOptions{{3}, false, Shape(dimensions, 5), {2}, {1}, {1}}}) {
      const VoxelSet voxels = {coordinates, options};
      conv.rulebook = voxels;
      Add(ToWire<v1::BuildRulebookRequest>(BuildRulebookRequest{voxels}), seeds);
      Add(ToWire<v1::SparseConvRequest>(conv), seeds);
    }
  }
  conv.filters = RandomValues({1, 3, 2, 5}, 3, -1, 1);
  conv.rulebook = NeighbourTable{Tensor::Of<int32_t>({3, 2}, {0, -1, 3, 1, -1, 2})};
  Add(ToWire<v1::SparseConvRequest>(conv), seeds);
  conv.outputs = 6;
  conv.inverse = true;
  Add(ToWire<v1::SparseConvRequest>(conv), seeds);
  conv.rulebook =
      IndexPairs{Tensor::Of<int32_t>({3, 2, 2}, {0, 1, 2, 3, 1, -1, 0, -1, -1, -1, -1, -1}),
                 Tensor::Of<int32_t>({3}, {2, 1, 0})};
  Add(ToWire<v1::SparseConvRequest>(conv), seeds);
}

}  // namespace

std::vector<std::string> Seeds() {
  Inputs seeds;
  for (const auto add : {AddSamples, AddGradients, AddImages, AddRaggedRows, AddVoxels}) add(seeds);
  return seeds;
}

}  // namespace gridsnip::fuzz

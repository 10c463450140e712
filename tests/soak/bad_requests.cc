#include "gridsnip/tests/soak/bad_requests.h"

#include <cmath>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gridsnip/tests/e2e/raw_call.h"
#include "gridsnip/tests/e2e/requests.h"

namespace gridsnip::soak {
namespace {

using enum absl::StatusCode;
using testing::RandomPixels;
using testing::RawCall;

struct BadRequest {
  std::string_view name;
  absl::StatusCode expected;
  std::function<absl::Status()> send;
};

// A good request that is large enough for a leak of it to show.
SampleRequest LargeRequest(uint32_t seed) { return testing::BoxesRequest(seed, {240, 320}, 1); }

std::vector<BadRequest> BadMessages(const std::string& address, uint32_t seed) {
  const auto send = [=](const RawCall::Options& options, size_t cut = 0) {
    return [=] {
      const std::string message = testing::Serialize(LargeRequest(seed));
      return testing::CallOnce(address, message.substr(0, message.size() - cut), options).status();
    };
  };
  return {
      {"a message cut short", kInvalidArgument, send({}, 1000 + seed % 1000)},
      {"a message larger than declared", kInvalidArgument, send({.declared_bytes = "1000"})},
      {"a size that is no number", kInvalidArgument, send({.declared_bytes = "many"})},
      {"a size past the limit", kResourceExhausted, send({.declared_bytes = "1999999999"})},
      {"an unknown method", kUnimplemented, send({.method = absl::StrCat("/no.Such/M", seed)})},
  };
}

std::vector<BadRequest> BadSamples(const Client& client, uint32_t seed) {
  const auto with = [&client, seed](const testing::Change& change) {
    return [=, &client] {
      SampleRequest request = LargeRequest(seed);
      change(request);
      return client.Sample(request).status();
    };
  };
  return {
      {"a box with NaN", kInvalidArgument, with([](SampleRequest& request) {
         request.regions = Tensor::Of<float>({1, 4}, {0, 0, NAN, 8});
       })},
      {"an index past the sources", kInvalidArgument,
       with([](SampleRequest& request) { request.indices = Tensor::Of<int32_t>({1}, {5}); })},
      {"a huge crop", kResourceExhausted,
       with([](SampleRequest& request) { request.options.size = Size{30'000, 30'000}; })},
      {"an unknown handle", kNotFound, with([](SampleRequest& request) {
         Tensor& pixels = testing::FirstPixels(request);
         pixels.bytes.Clear();
         pixels.place = std::make_shared<Place>(Storage::kResident, std::string(16, 'x'));
       })},
      {"a JPEG cut short", kInvalidArgument, with([seed](SampleRequest& request) {
         request = testing::JpegRequest(seed);
         absl::Cord& file = std::get<EncodedImage>(request.sources[0].content).file;
         file.RemoveSuffix(file.size() / 3);
       })},
  };
}

std::vector<BadRequest> BadArrays(const Client& client, uint32_t seed) {
  const auto floats = [seed](const Shape& shape) {
    return RandomPixels(shape, seed, ElementType::kFloat32);
  };
  const VoxelSet twice = {Tensor::Of<int32_t>({2, 3}, {0, 1, 1, 0, 1, 1}),
                          {.kernel_size = {3, 3}, .submanifold = true}};
  return {
      {"a gradient of another shape", kInvalidArgument,
       [=, &client] {
         SampleRequest forward = LargeRequest(seed);
         testing::FirstPixels(forward) = floats({40, 60, 3});
         return client.SampleBackward({forward, floats({100, 300})}).status();
       }},
      {"row splits that fall", kInvalidArgument,
       [=, &client] {
         return client
             .RaggedToDense({floats({900, 32}), Tensor::Of<int32_t>({4}, {0, 9, 2, 900}), 4})
             .status();
       }},
      {"a voxel given twice", kInvalidArgument,
       [=, &client] { return client.BuildRulebook({twice}).status(); }},
      {"a neighbour past the features", kInvalidArgument,
       [=, &client] {
         const NeighbourTable table = {Tensor::Of<int32_t>({1, 2}, {0, 900})};
         return client
             .SparseConv({.features = floats({900, 32}),
                          .filters = floats({1, 1, 32, 8}),
                          .rulebook = table})
             .status();
       }},
  };
}

}  // namespace

absl::Status SendBadRequest(const Client& client, const std::string& address, uint32_t seed) {
  std::vector<BadRequest> all = BadMessages(address, seed);
  for (const auto& more : {BadSamples(client, seed), BadArrays(client, seed)}) {
    all.insert(all.end(), more.begin(), more.end());
  }
  const BadRequest& bad = all[seed % all.size()];
  const absl::Status status = bad.send();
  if (status.code() == bad.expected) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(bad.name, " got ", status.ToString(), "; expected ",
                                          absl::StatusCodeToString(bad.expected)));
}

}  // namespace gridsnip::soak

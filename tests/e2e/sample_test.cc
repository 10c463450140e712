// What Sample computes, through the real server.
#include <algorithm>
#include <cmath>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "gridsnip/codecs/png_codec.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

class SampleTest : public ServerFixture {
 protected:
  void ExpectRight(const SampleRequest& request) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(request));
    ExpectMatchesReference(request, reply);
  }
};
GRIDSNIP_ON_EACH_DEVICE(SampleTest);

TEST_P(SampleTest, EveryOptionReachesTheKernel) {
  ASSERT_OK_AND_ASSIGN(const SampleReply plain, client.Sample(QuadsRequest()));
  ExpectMatchesReference(QuadsRequest(), plain);
  for (const auto& [name, change] : EveryOption()) {
    SCOPED_TRACE(name);
    SampleRequest request = QuadsRequest();
    change(request);
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(request));
    ExpectMatchesReference(request, reply);
    EXPECT_TRUE(reply.output.bytes != plain.output.bytes);
  }
}

TEST_P(SampleTest, EveryElementTypeGoesInAndComesOut) {
  for (int i = 0; IsPixelType(static_cast<ElementType>(i)); ++i) {
    const auto type = static_cast<ElementType>(i);
    SCOPED_TRACE(Name(type));
    const SampleRequest request{
        .sources = {{RandomPixels({5, 11, 13}, i, type), Layout::kChannelsFirst}},
        .regions = RandomValues({2, 3, 4, 2}, i, -1, 1)};
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(request));
    EXPECT_EQ(reply.output.type, type);
    ExpectMatchesReference(request, reply);
  }
}

TEST_P(SampleTest, RegionsMayHaveAnyType) {
  SampleRequest request = BoxesRequest(1, {256, 256});
  for (const ElementType type : {ElementType::kUint8, ElementType::kFloat16, ElementType::kInt64}) {
    request.regions = RandomPixels({3, 4}, 2, type);
    ExpectRight(request);
  }
  UseRegions(RegionKind::kPoints, Tensor::Of<double>({2, 2}, {0.3, -0.7, 0.9, 0.1}))(request);
  ExpectRight(request);
  request.regions = Tensor::Of<int32_t>({2, 2}, {0, 1, -1, 0});
  ExpectRight(request);
}

TEST_P(SampleTest, SourcesMixRanksLayoutsAndFiles) {
  SampleRequest request = BoxesRequest(1, {20, 20}, 7);
  request.sources = {{RandomPixels({21, 23}, 1), Layout::kChannelsLast},
                     {RandomPixels({3, 1, 19, 25}, 2), Layout::kChannelsFirst},
                     {RandomPixels({2, 17, 15, 1}, 3), Layout::kChannelsLast},
                     JpegRequest(4).sources[0]};
  request.indices = Tensor::Of<int32_t>({7}, {6, 5, 4, 3, 2, 1, 0});
  request.image_options.color_mode = ColorMode::kGray;
  request.options.output_layout = Layout::kChannelsFirst;
  ExpectRight(request);
}

TEST_P(SampleTest, PngIsDecodedWithTheCallersOptions) {
  SampleRequest request = BoxesRequest(1);
  ASSERT_OK_AND_ASSIGN(const std::string png, codecs::EncodePng(RandomPixels({40, 60, 4}, 2)));
  request.sources = {{EncodedImage{absl::Cord(png)}}};
  request.image_options = {ColorMode::kBgr, {10, 200, 90}};
  ExpectRight(request);
  request.image_options.color_mode = ColorMode::kUnchanged;
  ExpectRight(request);
}

// Their payloads lie on both sides of the size from which they are shared rather than copied.
TEST_P(SampleTest, ThousandsOfSmallSourcesKeepTheirPixels) {
  constexpr int kSources = 3000;
  SampleRequest request = BoxesRequest(1, {9, 9}, kSources, {2, 2});
  request.sources.clear();
  for (int i = 0; i < kSources; ++i) {
    request.sources.push_back({RandomPixels({9, 9 + i % 40, 3}, i), Layout::kChannelsLast});
  }
  request.counts = Tensor::Of({kSources}, std::vector<int32_t>(kSources, 1));
  ExpectRight(request);
}

TEST_P(SampleTest, ServesSeventyThousandRegions) {
  ExpectRight(BoxesRequest(1, {40, 60}, 70'000, {2, 2}));
}

TEST_P(SampleTest, NoRegionsIsAnEmptyResult) {
  SampleRequest request = QuadsRequest();
  request.regions = Tensor::Of<float>({0, 4, 2}, {});
  request.counts = Tensor::Of<int32_t>({3}, {0, 0, 0});
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(request));
  EXPECT_THAT(reply.output.shape, ElementsAre(0, 7, 13, 3));
  ExpectMatchesReference(request, reply);
}

TEST_P(SampleTest, ADegenerateQuadIsListedAndTheRestAreServed) {
  SampleRequest request = QuadsRequest();
  std::vector<float> corners = request.regions.Values<float>();
  std::ranges::copy(std::vector<float>{0, 0, 100, 0, 30, 30, 0, 100}, corners.begin() + 8);
  request.regions = Tensor::Of({3, 4, 2}, corners);
  request.options.fill = 9;
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(request));
  EXPECT_THAT(reply.degenerate, ElementsAre(1));
  ExpectMatchesReference(request, reply);
}

TEST_P(SampleTest, TheReplySaysHowItWasRun) {
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, client.Sample(JpegRequest(1)));
  EXPECT_THAT(reply.stats.device, StartsWith(GetParam()));
  EXPECT_EQ(reply.stats.batch_size, 1);
  for (const absl::Duration stage :
       {reply.stats.receive, reply.stats.prepare, reply.stats.queue, reply.stats.run}) {
    EXPECT_GT(stage, absl::ZeroDuration());
  }
}

TEST_P(SampleTest, BadRequestsAreRefusedByNameAndNeverRun) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const auto shape = [](const Shape& to) {
    return [=](SampleRequest& r) { std::get<Tensor>(r.sources[1].content).shape = to; };
  };
  const auto indices = [](const Tensor& to) {
    return [=](SampleRequest& r) { r.counts.reset(), r.indices = to; };
  };
  const std::map<std::string, Change> changes = {
      {"counts sum to 4", [](auto& r) { r.counts = Tensor::Of<int32_t>({3}, {2, 1, 1}); }},
      {"counts sum to 2",
       [](auto& r) { r.sources.resize(1), r.counts = Tensor::Of<int32_t>({1}, {2}); }},
      {"expected counts or indices", [](auto& r) { r.counts.reset(); }},
      {"counts has shape [1,3]", [](auto& r) { r.counts->shape = {1, 3}; }},
      {"indices[1] is -1", indices(Tensor::Of<int64_t>({3}, {0, -1, 0}))},
      {"indices[2] is 3", indices(Tensor::Of<int64_t>({3}, {0, 1, 3}))},
      {"indices has type float32", indices(Tensor::Of<float>({3}, {0, 1, 2}))},
      {"sources[1].pixels has shape [-52,-27,3]", shape({-52, -27, 3})},
      {"overflows", shape({kHuge, kHuge, 3})},
      {"sources[1].pixels has 4212 bytes; expected 4368", shape({52, 28, 3})},
      {"sources[1]: the shape is [4212]", shape({4212})},
      {"sources[1] has 6 channels of uint8; expected 3", shape({26, 27, 6})},
      {"sources[2]: ", [](auto& r) { r.sources[2] = {EncodedImage{absl::Cord("GIF89a")}}; }},
      {"decode to nhwc",
       [](auto& r) { r.sources[2] = {JpegRequest(1).sources[0].content, Layout::kChannelsFirst}; }},
      {"expected [N,4]", [](auto& r) { r.kind = RegionKind::kBoxes; }},
      {"region 0",
       UseRegions(RegionKind::kBoxes, Tensor::Of({3, 4}, std::vector(12, std::nanf(""))))},
      {"options.filter is 10", [](auto& r) { r.options.filter = static_cast<Filter>(9); }},
  };
  for (const auto& [words, change] : changes) {
    SampleRequest request = QuadsRequest();
    change(request);
    EXPECT_THAT(client.Sample(request), IsInvalid(words));
  }
  EXPECT_THAT(CallOnce(server->address(), "\xFF\xFF\xFF"), IsInvalid("gridsnip.v1.SampleRequest"));
  EXPECT_EQ(Counters().launches, 0);
  ExpectRight(QuadsRequest());
}

TEST_P(SampleTest, WordsFromPhotosSentByConcurrentClients) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  const std::filesystem::path folder = TestData() / "icdar2015_quads";
  const auto labels = nlohmann::json::parse(ReadFile(folder / "textdet_test.json"));
  std::vector<SampleRequest> requests;
  int64_t words = 0;
  for (const nlohmann::json& photo : labels["data_list"]) {
    std::vector<float> corners;
    for (const nlohmann::json& word : photo["instances"]) {
      corners.insert(corners.end(), word["polygon"].begin(), word["polygon"].end());
    }
    const int64_t count = std::ssize(photo["instances"]);
    words += count;
    const std::filesystem::path name = photo["img_path"].get<std::string>();
    requests.push_back({.sources = {{EncodedImage{absl::Cord(ReadFile(folder / name))}}},
                        .kind = RegionKind::kQuads,
                        .regions = Tensor::Of({count, 4, 2}, corners),
                        .options = {.size = FixedHeight{48, 320}}});
  }
  ASSERT_EQ(requests.size(), 10);
  ASSERT_EQ(words, 82);

  std::vector<std::future<absl::StatusOr<SampleReply>>> replies;
  replies.reserve(requests.size());
  for (const SampleRequest& request : requests) {
    replies.push_back(Client(server->address()).SampleAsync(request));
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, replies[i].get());
    // A GPU's decoder rounds in its own way, which JpegTest bounds.
    Source& source = requests[i].sources[0];
    ASSERT_OK_AND_ASSIGN(const CopyReply decoded,
                         client.Copy({std::get<EncodedImage>(source.content)}));
    source = {decoded.tensor, Layout::kChannelsLast};
    ExpectMatchesReference(requests[i], reply);
  }
}

}  // namespace
}  // namespace gridsnip::testing

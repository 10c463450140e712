// A GPU that has really run out of memory. Nothing else can use that GPU meanwhile.
#include <future>
#include <string>
#include <vector>

#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"

namespace gridsnip::testing {
namespace {

// Crops of 3 MiB each.
SampleRequest Crops(int64_t count) { return BoxesRequest(1, {40, 60}, count, {1024, 1024}); }

auto RanOutOfMemory() {
  return ::testing::AnyOf(FailsWith(absl::StatusCode::kUnavailable, "out of memory"),
                          IsPastLimit("out of memory"));
}

class FullGpuTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override {
    return {"--resident-bytes=100TB", "--memory-bytes=8GiB", "--max-reply-bytes=2GB"};
  }
};
INSTANTIATE_TEST_SUITE_P(Devices, FullGpuTest, ::testing::Values("cuda"),
                         [](const auto& device) { return device.param; });

TEST_P(FullGpuTest, OnlyTheWorkThatDoesNotFitFails) {
  const SampleRequest small = BoxesRequest(2);
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(small));
  ExpectMatchesReference(small, expected);

  SampleRequest filler = Crops(128);
  filler.result = ResultPlace::Resident();
  std::vector<Tensor> kept;
  absl::StatusOr<SampleReply> last;
  while ((last = client.Sample(filler)).ok()) kept.push_back(last->output);
  ASSERT_THAT(last, RanOutOfMemory());
  ASSERT_GT(kept.size(), 2);

  // This leaves room for one filler and not for two, in another pool than requests use.
  kept.pop_back();
  ASSERT_TRUE(AwaitCounters(
      client, [&](const auto& now) { return now.resident_tensors == std::ssize(kept); }));
  const SampleRequest large = Crops(300);
  auto too_large = client.SampleAsync(large);
  std::vector<std::future<absl::StatusOr<SampleReply>>> others(32);
  for (auto& other : others) other = client.SampleAsync(small);
  for (auto& other : others) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, other.get());
    EXPECT_TRUE(reply.output.bytes == expected.output.bytes);
  }
  EXPECT_THAT(too_large.get(), RanOutOfMemory());
  EXPECT_EQ(CallOnce(server->address(), "", {kHealthMethod}).value(), kServing);

  kept.clear();
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.resident_tensors == 0; }));
  EXPECT_OK(client.Sample(large));
}

}  // namespace
}  // namespace gridsnip::testing

// One greedy connection beside a modest one.
#include <algorithm>
#include <deque>
#include <vector>

#include "gridsnip/tests/server/hooked_device.h"
#include "gridsnip/tests/server/scripted_server.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"

namespace gridsnip::server {
namespace {

using testing::AwaitCounters;
using testing::BoxesRequest;

// The device runs one request at a time, and none until it is released.
class FairnessTest : public ::testing::Test {
 protected:
  void TearDown() override {
    if (!released.HasBeenNotified()) released.Notify();
  }

  // Sends without retries. `declared` says whether the size goes in a header.
  void SendGreedily(int count, const SampleRequest& request, bool declared) {
    const grpc::Slice bytes(testing::Serialize(request));
    for (int i = 0; i < count; ++i) {
      const auto call = std::make_shared<RawUnary>(grpc::ByteBuffer(&bytes, 1));
      if (declared) {
        call->context.AddMetadata(std::string(kRequestBytesHeader), absl::StrCat(bytes.size()));
      }
      greedy.UnaryCall(&call->context, testing::kSampleMethod, {}, &call->request, &call->reply,
                       [call](const grpc::Status&) {});
    }
    ASSERT_TRUE(AwaitCounters(client, [&](const auto& now) { return now.requests == count; }));
  }

  // Its request must reach the queue while the greedy ones still wait, and pass most of them.
  void ExpectModestCallerPasses(bool declared) {
    const SampleRequest request = BoxesRequest(2, {40, 60}, 1, {kModestSide, kModestSide});
    const std::string message = testing::Serialize(request);
    testing::RawCall::Options options;
    if (declared) options.declared_bytes = absl::StrCat(message.size());
    const int64_t queued = client.GetInfo().value().counters.queued;
    testing::RawCall call(server->address(), options);
    call.Send(message);
    ASSERT_TRUE(AwaitCounters(client, [&](const auto& now) { return now.queued > queued; }));
    released.Notify();
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, testing::ParseReply(call.Finish()));
    testing::ExpectMatchesReference(request, reply);
    // Two were running, and the other lane may run on while this one's thread wakes.
    EXPECT_LE(launches_before_modest, 5);
  }

  struct RawUnary {
    grpc::ByteBuffer request;
    grpc::ByteBuffer reply;
    grpc::ClientContext context;
  };
  static constexpr int64_t kModestSide = 200;

  absl::Notification released;
  std::atomic<int> launches = 0;
  std::atomic<int> launches_before_modest = 0;
  HookedDevice::Hook hook = [this](Device& real, int lane, JobList batch) {
    const int earlier = launches++;
    if (batch[0]->output.bytes == 3 * kModestSide * kModestSide) launches_before_modest = earlier;
    released.WaitForNotification();
    return real.Run(lane, batch);
  };
  std::unique_ptr<Server> server = [this] {
    ServerOptions options{.listen = {"127.0.0.1:0"}, .max_batch = 1, .unsized_reads = 4};
    options.limits.memory_bytes = 64 << 20;
    auto device = std::make_unique<HookedDevice>(MakeCpuDevice(0), hook);
    return Server::Start(options, std::move(device), [](const absl::Status&) {}).value();
  }();
  Client client{server->address()};
  grpc::GenericStubCallback greedy{
      grpc::CreateChannel(server->address(), grpc::InsecureChannelCredentials())};
};

TEST_F(FairnessTest, LargeRequestsLeaveRoomForAnotherConnection) {
  SendGreedily(100, BoxesRequest(1, {300, 300}, 1, {400, 400}), /*declared=*/true);
  ASSERT_TRUE(AwaitCounters(
      client, [](const auto& now) { return now.queued + now.refusals == 98 && now.queued > 8; }));
  ExpectModestCallerPasses(/*declared=*/true);
}

TEST_F(FairnessTest, SoDoSmallRequestsForLargeReplies) {
  SendGreedily(100, BoxesRequest(1, {9, 9}, 1, {600, 600}), /*declared=*/true);
  ASSERT_TRUE(AwaitCounters(
      client, [](const auto& now) { return now.queued + now.refusals == 98 && now.queued > 8; }));
  ExpectModestCallerPasses(/*declared=*/true);
}

// 30 fit the connection's share, 3 have a turn and wait for room, and 32 wait for a turn.
TEST_F(FairnessTest, CallsThatDeclareNoSizeLeaveATurnAndASeat) {
  SendGreedily(200, BoxesRequest(1, {9, 9}, 1, {600, 600}), /*declared=*/false);
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) {
    return now.queued == 28 && now.refusals >= 200 - 30 - 3 - 32;
  }));
  ExpectModestCallerPasses(/*declared=*/false);
}

}  // namespace
}  // namespace gridsnip::server

// SampleStream, through the client and message by message. tests/server has its window.
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "gridsnip/proto/common.h"
#include "gridsnip/proto/convert.h"
#include "gridsnip/tests/e2e/local_fixture.h"
#include "gridsnip/tests/e2e/tcp_relay.h"

namespace gridsnip::testing {
namespace {

std::string Envelope(uint64_t id, const SampleRequest& request, int64_t timeout_nanos = 0) {
  v1::SampleStreamRequest message;
  message.set_id(id);
  message.set_timeout_nanos(timeout_nanos);
  proto::Write(request, *message.mutable_request());
  return message.SerializeAsString();
}

absl::StatusOr<SampleReply> Exchange(RawCall& stream, const std::string& message, uint64_t id) {
  stream.Write(message);
  v1::SampleStreamResponse reply;
  if (!reply.ParseFromString(stream.Read().value())) return absl::InternalError("no reply");
  EXPECT_EQ(reply.id(), id);
  if (reply.has_error()) return proto::Read(reply.error());
  return proto::Read(reply.response());
}

class StreamTest : public LocalFixture {};
GRIDSNIP_ON_EACH_DEVICE(StreamTest);

TEST_P(StreamTest, EachOfManyThreadsCallsGetsItsOwnReplyOrError) {
  const Client stream = client.Streaming();
  std::vector<std::jthread> callers(4);
  for (int thread = 0; thread < 4; ++thread) {
    callers[thread] = std::jthread([&, thread] {
      std::vector<SampleRequest> requests(100);
      std::vector<Pending> replies(100);
      for (int i = 0; i < 100; ++i) {
        // They outgrow the declared size several times, and JPEG files are overtaken.
        const int seed = 100 * thread + i;
        requests[i] = i % 7 == 0 ? JpegRequest(seed) : BoxesRequest(seed, {9 + i, 9 + i}, i % 4);
        if (i % 10 == 3) requests[i].indices = Tensor::Of<int32_t>({1}, {seed + 1});
        replies[i] = stream.SampleAsync(requests[i]);
      }
      for (int i = 0; i < 100; ++i) {
        if (i % 10 == 3) {
          EXPECT_THAT(replies[i].get(), IsInvalid("indices"));
        } else {
          ExpectRight(requests[i], replies[i].get());
        }
      }
    });
  }
  callers.clear();
  EXPECT_EQ(Counters().requests, 400);
}

TEST_P(StreamTest, AStreamStaysOpenAfterAnyErrorOfOneRequest) {
  RawCall stream(server->address(), {kStreamMethod, "10000"});
  const SampleRequest request = BoxesRequest(1);
  ExpectRight(request, Exchange(stream, Envelope(UINT64_MAX, request), UINT64_MAX));
  EXPECT_THAT(Exchange(stream, "\xFF\xFF\xFF", 0), IsInvalid("SampleStreamRequest"));
  EXPECT_THAT(Exchange(stream, "", 0), IsInvalid("region_kind"));
  EXPECT_THAT(Exchange(stream, Envelope(2, BoxesRequest(1, {99, 99})), 2),
              IsInvalid("at most the 10000"));
  EXPECT_THAT(Exchange(stream, Envelope(3, BoxesRequest(1, {9, 9}, 1, {30000, 30000})), 3),
              IsPastLimit("--max-"));
  EXPECT_THAT(Exchange(stream, Envelope(4, request, /*timeout_nanos=*/1), 4),
              FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
  stream.Send(Envelope(5, request));
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(Counters().launched_requests, 2);
}

TEST_P(StreamTest, ARequestNearOrPastTheSizeLimitGetsItsOwnVerdict) {
  Restart({"--max-request-bytes=100000"});
  const Client stream = client.Streaming();
  const SampleRequest requests[] = {BoxesRequest(1), BoxesRequest(2, {170, 170}),
                                    BoxesRequest(3, {200, 200}), BoxesRequest(4)};
  std::vector<Pending> replies;
  for (const SampleRequest& request : requests) replies.push_back(stream.SampleAsync(request));
  for (const int i : {0, 1, 3}) ExpectRight(requests[i], replies[i].get());
  EXPECT_THAT(replies[2].get(), IsPastLimit("the request has 120"));
}

TEST_P(StreamTest, LargeRequestsAndRepliesPass) {
  const Client stream = client.Streaming();
  for (const SampleRequest& request :
       {BoxesRequest(1, {1500, 1500}, 3, {900, 900}), BoxesRequest(2, {2500, 2500})}) {
    EXPECT_TRUE(stream.Sample(request).value().output.bytes ==
                client.Sample(request).value().output.bytes);
  }
}

TEST_P(StreamTest, CallsOutliveTheirClient) {
  const SampleRequest request = BoxesRequest(1);
  std::vector<Pending> replies(200);
  {
    const Client stream = Client(server->address()).Streaming();
    for (Pending& reply : replies) reply = stream.SampleAsync(request);
  }
  for (Pending& reply : replies) ExpectRight(request, reply.get());
}

TEST_P(StreamTest, AnIdleStreamGivesItsRoomBackAndIsOpenedAgain) {
  const Client stream = client.Streaming();
  ASSERT_OK(stream.Sample(BoxesRequest(1)));
  EXPECT_TRUE(AwaitCounters(client, [](const auto& now) { return now.bytes_in_use == 0; }));
  EXPECT_OK(stream.Sample(BoxesRequest(1)));
}

TEST_P(StreamTest, AStoppingServerEndsAnIdleStreamAsRetryable) {
  RawCall stream(server->address(), {kStreamMethod});
  ASSERT_OK(Exchange(stream, Envelope(1, BoxesRequest(1)), 1));
  std::future<int> exit_status =
      std::async(std::launch::async, [&] { return server->Stop(SIGTERM); });
  EXPECT_THAT(stream.Finish(), FailsWith(absl::StatusCode::kUnavailable, "the server is stopping"));
  EXPECT_EQ(exit_status.get(), 0) << server->Output();
  server.reset();
}

TEST(StreamOverTcpTest, AStoppingServersLastReplyArrivesWhole) {
  ASSERT_OK_AND_ASSIGN(const auto server, ServerProcess::Start());
  const TcpRelay slow_network(server->address(), absl::Milliseconds(1));
  RawCall stream(slow_network.address(), {kStreamMethod});
  // Flow control holds most of this reply back until it is read.
  stream.Write(Envelope(1, BoxesRequest(1, {40, 60}, 6, {1000, 1000})));
  ASSERT_TRUE(
      AwaitCounters(Client(server->address()), [](const auto& now) { return now.launches == 1; }));
  std::future<int> exit_status =
      std::async(std::launch::async, [&] { return server->Stop(SIGTERM); });
  ASSERT_TRUE(server->AwaitOutput("stopping"));
  EXPECT_GT(stream.Read().value_or("").size(), 18'000'000);
  EXPECT_THAT(stream.Finish(), FailsWith(absl::StatusCode::kUnavailable, "the server is stopping"));
  EXPECT_EQ(exit_status.get(), 0) << server->Output();
}

TEST_P(StreamTest, AClientGoesOnAfterItsServerWasKilled) {
  const Client stream = client.Streaming();
  const SampleRequest request = BoxesRequest(1);
  ASSERT_OK(stream.Sample(request));
  server->Stop(SIGKILL);
  EXPECT_THAT(stream.Sample(request),
              FailsWith(absl::StatusCode::kUnavailable, "no gridsnip server answers"));
  server = Start().value();
  // gRPC takes up to a second to try the address again.
  while (!client.GetInfo().ok()) {
  }
  ExpectRight(request, stream.Sample(request));
}

TEST_P(StreamTest, CallsWithDeadlinesAroundTheServiceTimeEachEndOnce) {
  const Client stream = client.Streaming();
  const SampleRequest request = JpegRequest(1);
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(request));
  std::atomic<int> served = 0;
  std::atomic<int> expired = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      // It homes in on the service time, whatever that is on this machine.
      absl::Duration timeout = absl::Milliseconds(1);
      for (int i = 0; i < 300; ++i) {
        const absl::StatusOr<SampleReply> reply = stream.Sample(request, {timeout});
        if (reply.ok() && reply->output.bytes == expected.output.bytes) ++served;
        if (absl::IsDeadlineExceeded(reply.status())) ++expired;
        timeout *= reply.ok() ? 0.7 : 1.4;
      }
    });
  }
  callers.clear();
  EXPECT_EQ(served + expired, 8 * 300);
  EXPECT_GT(served, 0);
  EXPECT_GT(expired, 0);
}

}  // namespace
}  // namespace gridsnip::testing

// The real server under concurrent, impatient and careless callers.
#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "gridsnip/tests/e2e/shared_launches.h"

namespace gridsnip::testing {
namespace {

using Pending = std::future<absl::StatusOr<SampleReply>>;
constexpr int64_t kMiB = 1 << 20;

class TrafficTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override { return {"--memory-bytes", "128MiB"}; }

  // A caller who declares `bytes` and then sends nothing. It holds twice that, if that fits.
  std::unique_ptr<RawCall> Occupy(int64_t bytes) {
    auto call = std::make_unique<RawCall>(server->address(),
                                          RawCall::Options{.declared_bytes = absl::StrCat(bytes)});
    EXPECT_TRUE(AwaitCounters(client, [&](const auto& now) { return now.bytes_in_use >= bytes; }));
    return call;
  }
};
GRIDSNIP_ON_EACH_DEVICE(TrafficTest);

// 5 MB in, 34 MB out.
SampleRequest LargeRequest() { return BoxesRequest(1, {1300, 1300}, 11, {1024, 1024}); }

TEST_P(TrafficTest, RequestsShareLaunchesAndKeepTheirBits) {
  std::vector<SampleRequest> requests;
  for (int i = 0; i < 64; ++i) {
    SampleRequest request = BoxesRequest(i, {20 + i, 90 - i}, 1 + i % 5, {6 + i % 3, 9 + i % 7});
    request.options.samples = 12;
    request.options.padding = static_cast<Padding>(i % 5);
    request.options.output_type = static_cast<ElementType>(i % 6);
    request.options.output_layout = static_cast<Layout>(i / 6 % 2);
    requests.push_back(request);
  }
  const auto send = [](const Client& to, const auto& request) { return to.SampleAsync(request); };
  ExpectSharedLaunchesKeepBits(*server, requests, send, &SampleReply::output, /*batch_size=*/6);
}

TEST_P(TrafficTest, ATruncatedJpegAmongSevenGoodOnesFailsAlone) {
  std::vector<SampleRequest> requests(8);
  std::ranges::generate(requests, [seed = 0]() mutable { return JpegRequest(seed++); });
  absl::Cord& file = std::get<EncodedImage>(requests[3].sources[0].content).file;
  file.RemoveSuffix(file.size() / 3);
  std::vector<Pending> replies(8);
  for (int i = 0; i < 8; ++i) replies[i] = client.SampleAsync(requests[i]);
  for (Pending& reply : replies) reply.wait();
  for (int i = 0; i < 8; ++i) {
    if (i == 3) {
      EXPECT_THAT(replies[i].get(), IsInvalid("sources[0]"));
    } else {
      ASSERT_OK_AND_ASSIGN(const SampleReply together, replies[i].get());
      EXPECT_TRUE(together.output.bytes == client.Sample(requests[i]).value().output.bytes);
    }
  }
}

TEST_P(TrafficTest, CallsWithDeadlinesAroundTheServiceTimeEachEndOnce) {
  constexpr int kThreads = 8;
  constexpr int kEach = 400;
  const SampleRequest request = JpegRequest(1);
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(request));
  std::atomic<int> served = 0;
  std::atomic<int> expired = 0;
  std::vector<std::jthread> callers(kThreads);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      // It homes in on the service time, whatever that is on this machine.
      absl::Duration timeout = absl::Milliseconds(1);
      for (int i = 0; i < kEach; ++i) {
        const absl::StatusOr<SampleReply> reply = client.Sample(request, {timeout});
        if (reply.ok()) {
          EXPECT_TRUE(reply->output.bytes == expected.output.bytes);
          ++served;
          timeout *= 0.5;
        } else {
          EXPECT_THAT(reply, FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
          ++expired;
          timeout = 2 * timeout + absl::Microseconds(10);
        }
      }
    });
  }
  callers.clear();
  EXPECT_GT(served, 0);
  EXPECT_GT(expired, 0);
  EXPECT_TRUE(AwaitCounters(client, [](const ServerCounters& now) {
    return now.requests == now.launched_requests + now.abandoned;
  }));
}

TEST_P(TrafficTest, MemoryLevelsOffWhileClientsKeepReconnecting) {
  const SampleRequest request = BoxesRequest(1, {200, 200}, 4, {100, 100});
  const auto run = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      std::vector<Pending> replies(100);
      for (Pending& reply : replies) reply = Client(server->address()).SampleAsync(request);
      for (Pending& reply : replies) EXPECT_OK(reply.get());
    }
    return server->ResidentBytes() - Counters().pooled_bytes;
  };
  const int64_t warm = run(5);
  // Keeping each request or each reply would add 170 MiB.
  EXPECT_LT(run(15) - warm, 64 * kMiB);
  EXPECT_LE(Counters().pooled_bytes, 64 * kMiB);
}

TEST_P(TrafficTest, ALargeRequestIsRetriedAfterARefusal) {
  const SampleRequest request = LargeRequest();
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(request));
  ASSERT_GT(expected.output.bytes.size(), 34'000'000);
  std::unique_ptr<RawCall> hog = Occupy(80 * kMiB);
  Pending pending = client.SampleAsync(request);
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.refusals > 0; }));
  hog.reset();
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, pending.get());
  EXPECT_TRUE(reply.output.bytes == expected.output.bytes);
}

TEST_P(TrafficTest, RefusalsComeBeforeAnyMessageIsSent) {
  const auto answer_to = [&](const std::string& declared) {
    return RawCall(server->address(), {.declared_bytes = declared}).Finish();
  };
  EXPECT_THAT(answer_to("600000000"), IsPastLimit("--max-request-bytes"));
  EXPECT_THAT(answer_to("200000000"), IsPastLimit("--memory-bytes"));
  EXPECT_THAT(answer_to("-1"), IsInvalid("gridsnip-request-bytes is \"-1\""));
  const std::unique_ptr<RawCall> hog = Occupy(80 * kMiB);
  EXPECT_THAT(answer_to("100"), FailsWith(absl::StatusCode::kUnavailable, "busy"));
}

TEST_P(TrafficTest, AReplyThatDoesNotFitNowIsRefusedWithoutRunning) {
  const std::unique_ptr<RawCall> hog = Occupy(30 * kMiB);
  const std::string message = Serialize(BoxesRequest(1, {40, 60}, 30, {1024, 1024}));
  EXPECT_THAT(
      CallOnce(server->address(), message, {.declared_bytes = absl::StrCat(message.size())}),
      FailsWith(absl::StatusCode::kUnavailable, "busy"));
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(TrafficTest, NeitherALieNorCompressionGetsARequestIn) {
  const std::string message = Serialize(BoxesRequest(1, {600, 600}));
  EXPECT_THAT(CallOnce(server->address(), message, {.declared_bytes = "100"}),
              IsInvalid("at most the 100"));
  EXPECT_THAT(CallOnce(server->address(), message, {.compressed = true}),
              FailsWith(absl::StatusCode::kUnimplemented, "gzip"));
  EXPECT_EQ(Counters().launches, 0);
}

// Together they need four times the budget, and none of them retries.
TEST_P(TrafficTest, CallersWhoDeclareNoSizeWaitTheirTurn) {
  const SampleRequest request = LargeRequest();
  const std::string message = Serialize(request);
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(request));
  std::vector<std::jthread> callers(12);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      ASSERT_OK_AND_ASSIGN(const auto reply, ParseReply(CallOnce(server->address(), message)));
      EXPECT_TRUE(reply.output.bytes == expected.output.bytes);
    });
  }
  callers.clear();
  EXPECT_EQ(Counters().refusals, 0);
}

TEST_P(TrafficTest, CallersWhoLeaveWhileWaitingAreDropped) {
  const std::unique_ptr<RawCall> hog = Occupy(120 * kMiB);
  const std::string message = Serialize(BoxesRequest(1, {40, 60}, 11, {1024, 1024}));
  // Two wait for memory, and the rest for a turn.
  std::deque<RawCall> waiting;
  for (int i = 0; i < 7; ++i) {
    waiting.emplace_back(server->address(), RawCall::Options{}).Send(message);
  }
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.requests == 8; }));
  waiting.clear();
  EXPECT_TRUE(AwaitCounters(client, [](const auto& now) { return now.abandoned == 7; }));
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(TrafficTest, ASlowReaderHoldsItsOwnReplyAndNothingElse) {
  const SampleRequest request = LargeRequest();
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(request));
  const int64_t reply_bytes = expected.output.bytes.size();
  RawCall slow(server->address(), {});
  slow.Send(Serialize(request));
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.launches == 2; }));
  ASSERT_OK(client.Sample(BoxesRequest(2, {1300, 1300}, 11, {1024, 1024})));
  EXPECT_TRUE(AwaitCounters(client, [&](const ServerCounters& now) {
    return now.bytes_in_use >= reply_bytes && now.bytes_in_use < reply_bytes + kMiB;
  }));
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, ParseReply(slow.Finish()));
  EXPECT_TRUE(reply.output.bytes == expected.output.bytes);
}

}  // namespace
}  // namespace gridsnip::testing

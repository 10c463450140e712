// Batching, and failures of the device.
#include "gridsnip/server/rpc/server.h"

#include <vector>

#include "absl/time/clock.h"
#include "gridsnip/tests/e2e/raw_call.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/server/scripted_server.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::server {
namespace {

using testing::AwaitCounters;
using testing::BoxesRequest;
using testing::CallOnce;
using testing::FailsWith;

TEST_F(ServerTest, WhatArrivesWhileTheDeviceIsBusySharesALaunchPerKernel) {
  HoldDevice();
  std::vector<SampleRequest> requests;
  std::vector<Pending> replies;
  for (int i = 0; i < 30; ++i) {
    requests.push_back(i % 2 == 0 ? BoxesRequest(i, {20 + i, 50}, i) : testing::JpegRequest(i));
    if (i % 3 == 0) requests[i].options.filter = Filter::kBicubic;
    replies.push_back(client.SampleAsync(requests[i]));
  }
  EXPECT_TRUE(AwaitQueued(30));
  device->released.Notify();
  for (int i = 0; i < 30; ++i) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, replies[i].get());
    EXPECT_EQ(reply.stats.batch_size, i % 3 == 0 ? 10 : 20);
    testing::ExpectMatchesReference(requests[i], reply);
  }
  EXPECT_EQ(client.GetInfo()->counters.launches, 3);
}

TEST_F(ServerTest, ExpiredWorkIsNotRun) {
  HoldDevice();
  Pending patient = client.SampleAsync(BoxesRequest(1));
  EXPECT_TRUE(AwaitQueued(1));
  // Until one gets as far as the queue.
  for (absl::Duration timeout = absl::Milliseconds(20); client.GetInfo()->counters.queued < 2;
       timeout *= 2) {
    EXPECT_THAT(client.Sample(BoxesRequest(2), {timeout}),
                FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
  }
  // The server's deadline is the caller's, rounded up and counted from the call's arrival.
  absl::SleepFor(absl::Milliseconds(100));
  device->released.Notify();
  EXPECT_EQ(patient.get().value().stats.batch_size, 1);
  EXPECT_TRUE(AwaitCounters(client, [](const ServerCounters& now) {
    return now.launched_requests == 2 && now.abandoned == now.requests - 2;
  }));
}

TEST_F(ServerTest, SmallRequestsPassALongOne) {
  Pending long_one = HoldDevice(BoxesRequest(0, {40, 60}, 3, {500, 500}));
  EXPECT_OK(client.Sample(BoxesRequest(1)));
  device->released.Notify();
  EXPECT_OK(long_one.get());
}

TEST_F(ServerTest, RunningOutOfDeviceMemoryFailsOnlyTheJobConcerned) {
  HoldDevice();
  Pending too_large = client.SampleAsync(BoxesRequest(1, {40, 60}, 11, {1024, 1024}));
  Pending small = client.SampleAsync(BoxesRequest(2));
  EXPECT_TRUE(AwaitQueued(2));
  device->released.Notify();
  EXPECT_OK(small.get());
  EXPECT_THAT(too_large.get(), testing::IsPastLimit("out of device memory"));
  EXPECT_EQ(Health(), testing::kServing);
}

TEST_F(ServerTest, ABatchThatDoesNotFitIsSplit) {
  HoldDevice();
  const SampleRequest request = BoxesRequest(1, {40, 60}, 4, {1024, 1024});
  const auto call = [&] { return CallOnce(server->address(), testing::Serialize(request)); };
  std::vector<std::future<absl::StatusOr<std::string>>> replies(3);
  for (auto& reply : replies) reply = std::async(call);
  EXPECT_TRUE(AwaitQueued(3));
  device->released.Notify();
  for (auto& pending : replies) pending.wait();
  std::vector<int64_t> batch_sizes;
  for (auto& pending : replies) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, testing::ParseReply(pending.get()));
    batch_sizes.push_back(reply.stats.batch_size);
    EXPECT_TRUE(reply.output.bytes == client.Sample(request).value().output.bytes);
  }
  EXPECT_THAT(batch_sizes, ::testing::UnorderedElementsAre(2, 2, 1));
}

TEST_F(ServerTest, AFailedLaunchThatTheDeviceSurvivesIsNotFatal) {
  device->fails = true;
  EXPECT_THAT(client.Sample(BoxesRequest(1)), FailsWith(absl::StatusCode::kInternal, "launch"));
  device->fails = false;
  EXPECT_OK(client.Sample(BoxesRequest(1)));
  EXPECT_EQ(fatal_errors, 0);
}

TEST_F(ServerTest, ALostDeviceTurnsHealthRedAndFailsCallsAsRetryable) {
  device->fails = device->lost = true;
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(CallOnce(server->address(), testing::Serialize(BoxesRequest(1))),
                FailsWith(absl::StatusCode::kUnavailable, "lost its device"));
  }
  EXPECT_EQ(Health(), testing::kNotServing);
  EXPECT_EQ(fatal_errors, 1);
}

}  // namespace
}  // namespace gridsnip::server

// Streams, resident tensors and shared buffers while the device has their requests.
#include <unistd.h>

#include <string>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "gridsnip/tests/e2e/raw_buffer.h"
#include "gridsnip/tests/server/scripted_server.h"

namespace gridsnip::server {
namespace {

using testing::AwaitCounters;
using testing::BoxesRequest;
using testing::ExpectMatchesReference;
using testing::FailsWith;
using testing::FirstPixels;

class InFlightTest : public ServerTest {
 protected:
  [[nodiscard]] std::vector<Pending> Send(const SampleRequest& request, int count) const {
    std::vector<Pending> replies(count);
    for (Pending& reply : replies) reply = stream.SampleAsync(request);
    return replies;
  }

  // How many the server has read, once that is at least `least` and it has had time to read more.
  [[nodiscard]] int64_t RequestsRead(int64_t least) const {
    EXPECT_TRUE(AwaitCounters(client, [&](const auto& now) { return now.requests >= least; }));
    absl::SleepFor(absl::Milliseconds(100));
    return client.GetInfo()->counters.requests;
  }

  Client stream = client.Streaming();
};

TEST_F(InFlightTest, AStreamIsNotReadPast128UnansweredRequests) {
  device->hold_all = true;
  std::vector<Pending> replies = Send(BoxesRequest(1), 500);
  EXPECT_EQ(RequestsRead(128), 128);
  device->released.Notify();
  for (Pending& reply : replies) EXPECT_OK(reply.get());
  EXPECT_GT(client.GetInfo()->counters.largest_batch, 1);
}

TEST_F(InFlightTest, AStreamIsNotReadPast64MiBOfReplies) {
  // Otherwise the batches that are held would leave none for the rest, which would be refused.
  device->needs_scratch = false;
  device->hold_all = true;
  std::vector<Pending> replies = Send(BoxesRequest(1, {9, 9}, 4, {1024, 1024}), 10);
  EXPECT_EQ(RequestsRead(6), 6);
  device->released.Notify();
  for (Pending& reply : replies) EXPECT_OK(reply.get());
}

TEST_F(InFlightTest, AClientHoldsAtMostAGibibyteOfUnansweredRequests) {
  device->hold_all = true;
  std::vector<Pending> replies(129);
  SampleRequest request = BoxesRequest(1);
  FirstPixels(request) = testing::RandomPixels({2048, 4096, 1}, 1);
  for (Pending& reply : replies) reply = stream.SampleAsync(request, {absl::Seconds(3)});
  EXPECT_THAT(replies[128].get(), FailsWith(absl::StatusCode::kUnavailable, "the stream is full"));
  for (int i = 0; i < 128; ++i) {
    EXPECT_THAT(replies[i].get(), FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
  }
  device->released.Notify();
  EXPECT_OK(stream.Sample(request));
  EXPECT_LT(client.GetInfo()->counters.requests, 64) << "what had expired was still sent";
}

TEST_F(InFlightTest, OneRequestOfAStreamExpiresWhileOthersWaitOn) {
  device->hold_all = true;
  const SampleRequest request = BoxesRequest(1);
  Pending patient = stream.SampleAsync(request, {absl::InfiniteDuration()});
  EXPECT_THAT(stream.Sample(request, {absl::Milliseconds(20)}),
              FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
  device->released.Notify();
  ExpectMatchesReference(request, patient.get().value());
  EXPECT_OK(stream.Sample(request));
}

TEST_F(InFlightTest, AStreamsRepliesOvertakeALongRequest) {
  device->hold_next = true;
  Pending long_one = stream.SampleAsync(BoxesRequest(0, {40, 60}, 3, {500, 500}));
  device->held.WaitForNotification();
  ExpectMatchesReference(BoxesRequest(1), stream.Sample(BoxesRequest(1)).value());
  device->released.Notify();
  EXPECT_EQ(long_one.get().value().output.shape, (Shape{3, 500, 500, 3}));
}

TEST_F(InFlightTest, AStoppingServerAnswersWhatAStreamHasRead) {
  device->hold_all = true;
  const SampleRequest request = BoxesRequest(1);
  std::vector<Pending> replies = Send(request, 20);
  EXPECT_EQ(RequestsRead(20), 20);
  const std::string address = server->address();
  const std::jthread stopper([&] { server.reset(); });
  while (testing::CallOnce(address, "", {testing::kHealthMethod}).value_or("") ==
         testing::kServing) {
  }
  device->released.Notify();
  for (Pending& reply : replies) ExpectMatchesReference(request, reply.get().value());
}

TEST_F(InFlightTest, AReleasedTensorLastsUntilItsBatchHasRun) {
  const SampleRequest request = BoxesRequest(1);
  SampleRequest resident = request;
  ASSERT_OK_AND_ASSIGN(resident.sources[0],
                       client.Upload(request.sources[0], {.keep_data = false}));
  Pending reply = HoldDevice(resident);
  EXPECT_OK(testing::ReleaseHandle(server->address(), FirstPixels(resident)));
  EXPECT_EQ(client.GetInfo()->counters.resident_tensors, 0);
  EXPECT_GE(client.GetInfo()->counters.resident_bytes_in_use, 40 * 60 * 3);
  device->released.Notify();
  ExpectMatchesReference(request, reply.get().value());
  EXPECT_TRUE(
      AwaitCounters(client, [](const auto& now) { return now.resident_bytes_in_use == 0; }));
}

TEST_F(InFlightTest, AClosedBufferLastsUntilItsBatchHasRunAndItsIndicesWereCopied) {
  ASSERT_OK_AND_ASSIGN(auto buffer, testing::RawBuffer::Create(kSharedSocket, 10'000));
  SampleRequest request = BoxesRequest(1);
  const std::string pixels(FirstPixels(request).bytes);
  ASSERT_EQ(pwrite(buffer.file.get(), pixels.data(), pixels.size(), 100), pixels.size());
  SampleRequest shared = request;
  FirstPixels(shared).place = buffer.At(100);
  shared.indices = {ElementType::kInt32, {3}, {}, buffer.At(0)};
  Pending reply = HoldDevice(shared);
  EXPECT_EQ(pwrite(buffer.file.get(), "far out of range", 12, 0), 12);
  buffer = {};
  // Until the name has gone, this is refused for its index, before it would need the device.
  while (absl::IsInvalidArgument(client.Sample(shared).status())) {
  }
  EXPECT_EQ(client.GetInfo()->counters.shared_bytes_in_use, 10'000);
  device->released.Notify();
  ExpectMatchesReference(request, reply.get().value());
  EXPECT_TRUE(AwaitCounters(client, [](const auto& now) { return now.shared_bytes_in_use == 0; }));
}

}  // namespace
}  // namespace gridsnip::server

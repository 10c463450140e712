// The server's memory, as Linux counts it, when callers want more than there is.
#include <algorithm>
#include <deque>
#include <iostream>
#include <latch>
#include <string>
#include <vector>

#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"

namespace gridsnip::testing {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kBudget = 512 * kMiB;
constexpr int kClients = 100;

// 64 MB.
SampleRequest LargeRequest() { return BoxesRequest(1, {4000, 5334}); }

class OverloadTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override {
    return {"--memory-bytes", absl::StrCat(kBudget)};
  }

  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "AddressSanitizer keeps freed memory";
#endif
    ServerFixture::SetUp();
    if (server == nullptr) return;
    ASSERT_OK(client.Sample(JpegRequest(1)));
    idle_bytes_ = server->ResidentBytes();
  }

  [[nodiscard]] int64_t PeakGrowth() const {
    const int64_t peak = server->PeakResidentBytes();
    std::cout << "resident: " << idle_bytes_ / kMiB << " MiB when idle, " << peak / kMiB
              << " MiB at the peak\n";
    return peak - idle_bytes_;
  }

 private:
  int64_t idle_bytes_ = 0;
};
GRIDSNIP_ON_EACH_DEVICE(OverloadTest);

TEST_P(OverloadTest, AHundredLargeRequestsAtOnceStayWithinTheBudget) {
  const SampleRequest request = LargeRequest();
  ASSERT_OK_AND_ASSIGN(const SampleReply expected, client.Sample(request));
  std::vector<std::future<absl::StatusOr<SampleReply>>> replies(kClients);
  for (auto& reply : replies) reply = Client(server->address()).SampleAsync(request);
  int served = 0;
  for (auto& pending : replies) {
    if (const absl::StatusOr<SampleReply> reply = pending.get(); reply.ok()) {
      EXPECT_TRUE(reply->output.bytes == expected.output.bytes);
      ++served;
    } else {
      EXPECT_THAT(reply, FailsWith(absl::StatusCode::kUnavailable, "busy"));
    }
  }
  EXPECT_GT(served, 0);
  EXPECT_GT(Counters().refusals, 0);
  EXPECT_LE(PeakGrowth(), kBudget);
}

TEST_P(OverloadTest, SoDoAHundredThatDeclareNoSizeAndAllAreServed) {
  const grpc::Slice bytes(Serialize(LargeRequest()));
  const grpc::ByteBuffer request(&bytes, 1);
  struct Call {
    grpc::GenericStubCallback stub;
    grpc::ClientContext context;
    grpc::ByteBuffer reply;
  };
  grpc::ChannelArguments own_connection;
  own_connection.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::deque<Call> calls;
  std::latch done(kClients);
  for (int i = 0; i < kClients; ++i) {
    Call& call = calls.emplace_back(grpc::GenericStubCallback(grpc::CreateCustomChannel(
        server->address(), grpc::InsecureChannelCredentials(), own_connection)));
    call.stub.UnaryCall(&call.context, kSampleMethod, {}, &request, &call.reply,
                        [&](const grpc::Status& status) {
                          EXPECT_TRUE(status.ok()) << status.error_message();
                          done.count_down();
                        });
  }
  done.wait();
  EXPECT_LE(PeakGrowth(), kBudget);
}

// A small JPEG file whose header says otherwise.
SampleRequest ClaimingToBe(uint16_t side) {
  SampleRequest request = JpegRequest(1);
  absl::Cord& file = std::get<EncodedImage>(request.sources[0].content).file;
  std::string bytes(file);
  const size_t height = bytes.find("\xFF\xC0") + 5;
  bytes[height] = bytes[height + 2] = static_cast<char>(side >> 8);
  bytes[height + 1] = bytes[height + 3] = static_cast<char>(side & 0xFF);
  file = bytes;
  return request;
}

TEST_P(OverloadTest, SmallRequestsForHugeWorkAreRefusedWithNothingAllocated) {
  const int64_t pooled = Counters().pooled_bytes;
  EXPECT_THAT(client.Sample(ClaimingToBe(60'000)), IsPastLimit("--max-decoded-pixels"));
  EXPECT_THAT(client.Sample(ClaimingToBe(16'000)), IsPastLimit("--memory-bytes"));
  SampleRequest many_files = ClaimingToBe(4000);
  many_files.sources.resize(100, many_files.sources[0]);
  many_files.indices = Tensor::Of<int32_t>({many_files.regions.shape[0]},
                                           std::vector<int32_t>(many_files.regions.shape[0]));
  EXPECT_THAT(client.Sample(many_files), IsPastLimit("--memory-bytes"));
  EXPECT_THAT(client.Sample(BoxesRequest(1, {9, 9}, 9, {30'000, 30'000})), IsPastLimit("--max-"));
  SampleRequest many_samples = BoxesRequest(1, {9, 9}, 9, {2000, 2000});
  many_samples.options.samples = 256;
  EXPECT_THAT(client.Sample(many_samples), IsPastLimit("--max-samples"));
  EXPECT_THAT(client.RaggedToDense({.values = Tensor::Of<float>({1}, {1}),
                                    .row_splits = Tensor::Of<int32_t>({2}, {0, 1}),
                                    .columns = 1 << 30}),
              IsPastLimit("--max-reply-bytes"));
  EXPECT_EQ(Counters().pooled_bytes, pooled);
  EXPECT_LT(PeakGrowth(), 16 * kMiB);
}

}  // namespace
}  // namespace gridsnip::testing

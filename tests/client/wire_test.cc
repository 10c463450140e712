// What the client puts on the wire, as a scripted server sees it.
#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "gridsnip/client/client.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/proto/convert.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/support/status.h"
#include "gridsnip/v1/service.grpc.pb.h"
#include "grpcpp/server_builder.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

// It hands out handles, and knows none of them afterwards.
class ScriptedService final : public v1::GridsnipService::Service {
 public:
  using Stream = grpc::ServerReaderWriter<v1::SampleStreamResponse, v1::SampleStreamRequest>;

  grpc::Status Sample(grpc::ServerContext* context, const v1::SampleRequest* request,
                      v1::SampleResponse* response) override {
    Note("Sample", *context);
    if (request->sources(0).pixels().has_handle()) return {grpc::StatusCode::NOT_FOUND, "lost"};
    proto::Write(SampleReply{.output = RandomPixels({1}, 1)}, *response);
    return grpc::Status::OK;
  }

  grpc::Status SampleStream(grpc::ServerContext* context, Stream* stream) override {
    Note("SampleStream", *context);
    for (v1::SampleStreamRequest request; stream->Read(&request);) {
      if (breaks_stream) return {grpc::StatusCode::INTERNAL, "broken"};
      v1::SampleStreamResponse reply;
      reply.set_id(request.id());
      proto::Write(SampleReply{.output = RandomPixels({1}, 1)}, *reply.mutable_response());
      if (is_busy) proto::Write(absl::UnavailableError("busy"), *reply.mutable_error());
      stream->Write(reply);
    }
    return grpc::Status::OK;
  }

  grpc::Status Copy(grpc::ServerContext* context, const v1::CopyRequest* request,
                    v1::CopyResponse* response) override {
    if (request->tensor().has_handle()) return {grpc::StatusCode::NOT_FOUND, "lost"};
    const int64_t number = Note("Upload", *context);
    if (stalls_uploads) resumed.WaitForNotification();
    *response->mutable_tensor() = request->tensor();
    response->mutable_tensor()->set_handle(absl::StrCat(number));
    return grpc::Status::OK;
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest* /*request*/,
                       v1::ReleaseResponse* /*response*/) override {
    Note("Release", *context);
    return grpc::Status::OK;
  }

  // That header of each call of `method` so far; empty where it had none.
  std::vector<std::string> Headers(const std::string& method,
                                   std::string_view header = kAffinityHeader) {
    absl::MutexLock lock(mutex_);
    std::vector<std::string> values;
    for (Metadata& call : calls_[method]) values.push_back(call[std::string(header)]);
    return values;
  }

  std::atomic<bool> is_busy = false;
  std::atomic<bool> breaks_stream = false;
  std::atomic<bool> stalls_uploads = false;
  absl::Notification resumed;

 private:
  using Metadata = std::map<std::string, std::string>;

  int64_t Note(const std::string& method, const grpc::ServerContext& context) {
    absl::MutexLock lock(mutex_);
    Metadata& call = calls_[method].emplace_back();
    for (const auto& [name, value] : context.client_metadata()) {
      call[{name.begin(), name.end()}] = {value.begin(), value.end()};
    }
    return std::ssize(calls_[method]);
  }

  absl::Mutex mutex_;
  std::map<std::string, std::vector<Metadata>> calls_;
};

class ClientWireTest : public ::testing::Test {
 protected:
  [[nodiscard]] Client Connect() const { return Client(absl::StrCat("127.0.0.1:", port)); }

  ScriptedService service;
  int port = 0;
  std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
          .RegisterService(&service)
          .BuildAndStart();
  SampleRequest request = BoxesRequest(1);
};

TEST_F(ClientWireTest, CallsWithHandlesCarryTheirClientsAffinityAndOthersNone) {
  {
    const Client client = Connect();
    ASSERT_OK(client.Sample(request));
    ASSERT_OK(client.Streaming().Sample(request));
    SampleRequest other = request;
    other.result = ResultPlace::Resident();
    ASSERT_OK(client.Sample(other));
    other = request;
    ASSERT_OK_AND_ASSIGN(other.sources[0], client.Upload(other.sources[0], {.keep_data = false}));
    ASSERT_FALSE(client.Sample(other).ok());
  }
  const std::string affinity = service.Headers("Upload").at(0);
  EXPECT_THAT(affinity, SizeIs(16));
  EXPECT_THAT(service.Headers("Sample"), ElementsAre("", affinity, affinity));
  EXPECT_THAT(service.Headers("SampleStream"), ElementsAre(affinity));
  EXPECT_THAT(service.Headers("Release"), ElementsAre(affinity));
  ASSERT_OK(Connect().Upload(request.regions));
  EXPECT_NE(service.Headers("Upload").at(1), affinity);
}

TEST_F(ClientWireTest, ACallUploadsAgainAtMostThreeTimes) {
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const Source source, client.Upload(request.sources[0]));
  EXPECT_THAT(client.Sample({.sources = {source}, .regions = request.regions}),
              FailsWith(absl::StatusCode::kNotFound, "lost"));
  EXPECT_THAT(service.Headers("Upload"), SizeIs(1 + 3));
  EXPECT_THAT(service.Headers("Sample"), SizeIs(1 + 3));
}

TEST_F(ClientWireTest, ACallsDeadlineHoldsWhileItsTensorIsUploadedAgain) {
  const Client client = Connect();
  ASSERT_OK_AND_ASSIGN(const Source source, client.Upload(request.sources[0]));
  service.stalls_uploads = true;
  // Until one gets as far as the upload.
  for (absl::Duration timeout = absl::Milliseconds(50); service.Headers("Upload").size() < 2;
       timeout *= 2) {
    EXPECT_THAT(client.Sample({.sources = {source}, .regions = request.regions}, {timeout}),
                FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
  }
  service.resumed.Notify();
}

TEST_F(ClientWireTest, OneStreamServesCallsUntilOneOutgrowsItsDeclaredSize) {
  const Client stream = Connect().Streaming();
  for (const int64_t side : {50, 9, 50, 100, 9, 100}) {
    ASSERT_OK(stream.Sample(BoxesRequest(1, {side, side})));
  }
  EXPECT_THAT(service.Headers("SampleStream", kRequestBytesHeader), ElementsAre("8192", "32768"));
  EXPECT_THAT(service.Headers("Sample"), SizeIs(0));
}

TEST_F(ClientWireTest, ARefusedRequestIsSentAgainAndItsStreamStaysOpen) {
  const Client stream = Connect().Streaming();
  service.is_busy = true;
  EXPECT_OK(stream.Sample(request));
  service.is_busy = false;
  EXPECT_OK(stream.Sample(request));
  EXPECT_THAT(service.Headers("Sample"), SizeIs(1));
  EXPECT_THAT(service.Headers("SampleStream"), SizeIs(1));
}

TEST_F(ClientWireTest, TheRequestsOfABrokenStreamAreSentAgainAndTheNextOpensAnother) {
  const Client stream = Connect().Streaming();
  service.breaks_stream = true;
  std::vector<std::future<absl::StatusOr<SampleReply>>> replies(50);
  for (auto& reply : replies) reply = stream.SampleAsync(request);
  for (auto& reply : replies) EXPECT_OK(reply.get());
  service.breaks_stream = false;
  EXPECT_OK(stream.Sample(request));
  EXPECT_THAT(service.Headers("Sample"), SizeIs(50));
}

}  // namespace
}  // namespace gridsnip::testing

#include "gridsnip/client/client.h"

#include <limits>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "gridsnip/client/layout.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/convert.h"
#include "gridsnip/v1/service.grpc.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace gridsnip {
namespace {

// Short waits, so that a missing server is reported quickly. A busy one names longer ones itself.
constexpr char kRetryPolicy[] = R"({"methodConfig": [{
  "name": [{"service": "gridsnip.v1.GridsnipService"}],
  "retryPolicy": {"maxAttempts": 5, "initialBackoff": "0.03s", "backoffMultiplier": 2,
                  "maxBackoff": "1s", "retryableStatusCodes": ["UNAVAILABLE"]}}]})";

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address) {
  constexpr int kAnySize = std::numeric_limits<int>::max();
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(kRetryPolicy);
  arguments.SetMaxReceiveMessageSize(kAnySize);
  // Larger requests are not retried. The buffer shares the request's bytes, so it costs nothing.
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, kAnySize);
  // Otherwise all the clients of a process share one socket.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // By default a server that comes back can go unnoticed for two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

// The future of an asynchronous call, which `start` begins with the callback that it is given.
template <typename Reply, typename Start>
std::future<absl::StatusOr<Reply>> FutureOf(Start start) {
  std::promise<absl::StatusOr<Reply>> promise;
  std::future<absl::StatusOr<Reply>> future = promise.get_future();
  start([promise = std::move(promise)](absl::StatusOr<Reply> reply) mutable {
    promise.set_value(std::move(reply));
  });
  return future;
}

}  // namespace

class client::Connection : public std::enable_shared_from_this<Connection> {
 public:
  template <typename Reply>
  using Callback = Client::Callback<Reply>;
  using Methods = class v1::GridsnipService::Stub::async;
  template <typename Request, typename Response>
  using Method = void (Methods::*)(grpc::ClientContext*, const Request*, Response*,
                                   std::function<void(grpc::Status)>);

  explicit Connection(std::string_view address)
      : address_(address), channel_(MakeChannel(address_)), stub_(channel_) {}

  // As `Start`, for a request of calls.h.
  template <typename Reply, typename Request, typename Response>
  void Send(Method<Request, Response> method, const auto& request, const CallOptions& options,
            Callback<Reply> done) {
    Request message;
    proto::Write(request, message);
    Start<Reply>(method, std::move(message), options, std::move(done));
  }

  template <typename Reply, typename Request, typename Response>
  void Start(Method<Request, Response> method, Request request, const CallOptions& options,
             Callback<Reply> done) {
    struct Call {
      std::shared_ptr<Connection> connection;
      Callback<Reply> done;
      Request request;
      grpc::ClientContext context;
      Response response;
    };
    auto* call = new Call{shared_from_this(), std::move(done), std::move(request)};
    call->context.set_deadline(absl::ToChronoTime(absl::Now() + options.timeout));
    call->context.AddMetadata(std::string(kRequestBytesHeader),
                              absl::StrCat(call->request.ByteSizeLong()));
    (stub_.async()->*method)(
        &call->context, &call->request, &call->response, [call](const grpc::Status& status) {
          using Result = absl::StatusOr<Reply>;
          Result result = status.ok() ? Result(proto::Read(call->response))
                                      : Result(call->connection->Explain(status));
          Callback<Reply> finish = std::move(call->done);
          // First, so that the caller owns the reply alone and may end the program.
          delete call;
          std::move(finish)(std::move(result));
        });
  }

 private:
  [[nodiscard]] absl::Status Explain(const grpc::Status& status) const {
    const auto code = static_cast<absl::StatusCode>(status.error_code());
    if (code == absl::StatusCode::kUnavailable &&
        channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return absl::UnavailableError(absl::StrCat("no gridsnip server answers at ", address_,
                                                 "; start one with `gridsnip-server --listen ",
                                                 address_, "` (", status.error_message(), ")"));
    }
    return {code, status.error_message()};
  }

  const std::string address_;
  const std::shared_ptr<grpc::Channel> channel_;
  v1::GridsnipService::Stub stub_;
};

using client::Connection;

Client::Client(std::string_view address) : connection_(std::make_shared<Connection>(address)) {}

absl::StatusOr<SampleReply> Client::Sample(const SampleRequest& request,
                                           const CallOptions& options) const {
  return SampleAsync(request, options).get();
}

std::future<absl::StatusOr<SampleReply>> Client::SampleAsync(const SampleRequest& request,
                                                             const CallOptions& options) const {
  return FutureOf<SampleReply>([&](auto done) { SampleAsync(request, options, std::move(done)); });
}

void Client::SampleAsync(const SampleRequest& request, const CallOptions& options,
                         Callback<SampleReply> done) const {
  SampleRequest complete = request;
  if (absl::Status status = InferLayouts(complete.sources); !status.ok()) {
    return std::move(done)(std::move(status));
  }
  connection_->Send(&Connection::Methods::Sample, complete, options, std::move(done));
}

absl::StatusOr<SampleBackwardReply> Client::SampleBackward(const SampleBackwardRequest& request,
                                                           const CallOptions& options) const {
  return SampleBackwardAsync(request, options).get();
}

std::future<absl::StatusOr<SampleBackwardReply>> Client::SampleBackwardAsync(
    const SampleBackwardRequest& request, const CallOptions& options) const {
  return FutureOf<SampleBackwardReply>(
      [&](auto done) { SampleBackwardAsync(request, options, std::move(done)); });
}

void Client::SampleBackwardAsync(const SampleBackwardRequest& request, const CallOptions& options,
                                 Callback<SampleBackwardReply> done) const {
  SampleBackwardRequest complete = request;
  if (absl::Status status = InferLayouts(complete.forward.sources); !status.ok()) {
    return std::move(done)(std::move(status));
  }
  connection_->Send(&Connection::Methods::SampleBackward, complete, options, std::move(done));
}

absl::StatusOr<RaggedToDenseReply> Client::RaggedToDense(const RaggedToDenseRequest& request,
                                                         const CallOptions& options) const {
  return RaggedToDenseAsync(request, options).get();
}

std::future<absl::StatusOr<RaggedToDenseReply>> Client::RaggedToDenseAsync(
    const RaggedToDenseRequest& request, const CallOptions& options) const {
  return FutureOf<RaggedToDenseReply>(
      [&](auto done) { RaggedToDenseAsync(request, options, std::move(done)); });
}

void Client::RaggedToDenseAsync(const RaggedToDenseRequest& request, const CallOptions& options,
                                Callback<RaggedToDenseReply> done) const {
  connection_->Send(&Connection::Methods::RaggedToDense, request, options, std::move(done));
}

absl::StatusOr<BuildRulebookReply> Client::BuildRulebook(const BuildRulebookRequest& request,
                                                         const CallOptions& options) const {
  return BuildRulebookAsync(request, options).get();
}

std::future<absl::StatusOr<BuildRulebookReply>> Client::BuildRulebookAsync(
    const BuildRulebookRequest& request, const CallOptions& options) const {
  return FutureOf<BuildRulebookReply>(
      [&](auto done) { BuildRulebookAsync(request, options, std::move(done)); });
}

void Client::BuildRulebookAsync(const BuildRulebookRequest& request, const CallOptions& options,
                                Callback<BuildRulebookReply> done) const {
  connection_->Send(&Connection::Methods::BuildRulebook, request, options, std::move(done));
}

absl::StatusOr<SparseConvReply> Client::SparseConv(const SparseConvRequest& request,
                                                   const CallOptions& options) const {
  return SparseConvAsync(request, options).get();
}

std::future<absl::StatusOr<SparseConvReply>> Client::SparseConvAsync(
    const SparseConvRequest& request, const CallOptions& options) const {
  return FutureOf<SparseConvReply>(
      [&](auto done) { SparseConvAsync(request, options, std::move(done)); });
}

void Client::SparseConvAsync(const SparseConvRequest& request, const CallOptions& options,
                             Callback<SparseConvReply> done) const {
  connection_->Send(&Connection::Methods::SparseConv, request, options, std::move(done));
}

absl::StatusOr<ServerInfo> Client::GetInfo(const CallOptions& options) const {
  return FutureOf<ServerInfo>([&](auto done) {
           connection_->Start<ServerInfo, v1::GetInfoRequest, v1::GetInfoResponse>(
               &Connection::Methods::GetInfo, {}, options, std::move(done));
         })
      .get();
}

}  // namespace gridsnip

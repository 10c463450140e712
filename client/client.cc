#include "gridsnip/client/client.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "gridsnip/client/call.h"
#include "gridsnip/client/connection.h"
#include "gridsnip/client/layout.h"
#include "gridsnip/client/mapping.h"
#include "gridsnip/client/resident.h"
#include "gridsnip/client/sample_stream.h"
#include "gridsnip/client/wire.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {
namespace {

using client::Connection;
using client::Routing;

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

// The same for a caller who waits.
template <typename Reply, typename Start>
absl::StatusOr<Reply> ReplyOf(Start start) {
  std::optional<absl::StatusOr<Reply>> result;
  absl::Notification ready;
  start([&](absl::StatusOr<Reply> reply) {
    result.emplace(std::move(reply));
    ready.Notify();
  });
  ready.WaitForNotification();
  return *std::move(result);
}

bool LacksLayout(const std::vector<Source>& sources) {
  return std::ranges::any_of(sources, [](const Source& source) {
    return !source.layout && std::holds_alternative<Tensor>(source.content);
  });
}

absl::StatusOr<ServerInfo> AskForInfo(Connection& connection, absl::Time deadline,
                                      Routing routing) {
  return ReplyOf<ServerInfo>([&](auto done) {
    connection.channel()->Call(
        client::MethodPath("GetInfo"), v1::GetInfoRequest(), deadline, routing,
        [done](absl::Status status, grpc::ByteBuffer& /*sent*/, grpc::ByteBuffer& received) {
          v1::GetInfoResponse response;
          if (status.ok()) status = client::Parse(received, response);
          status.ok() ? done(proto::Read(response)) : done(std::move(status));
        });
  });
}

absl::StatusOr<Tensor> UploadContent(const std::shared_ptr<Connection>& connection,
                                     const std::variant<Tensor, EncodedImage>& content,
                                     const UploadOptions& options) {
  CopyRequest request{content, options.image_options, ResultPlace::Resident()};
  GRIDSNIP_ASSIGN_OR_RETURN(CopyReply reply, ReplyOf<CopyReply>([&](auto done) {
                              client::CopyCall::Start(connection, request, options.call, done);
                            }));
  const auto* tensor = std::get_if<Tensor>(&content);
  if (options.keep_data && (tensor == nullptr || tensor->place == nullptr)) {
    reply.tensor.place = std::make_shared<client::Uploaded>(connection, std::move(request),
                                                            std::move(reply.tensor.place));
  }
  return std::move(reply.tensor);
}

}  // namespace

Client::Client(std::string_view address, const std::optional<Tls>& tls)
    : connection_(std::make_shared<Connection>(address, tls)) {}

Client Client::Streaming() const {
  Client streaming = *this;
  streaming.stream_ = std::make_shared<client::SampleStream>(connection_);
  return streaming;
}

absl::StatusOr<SampleReply> Client::Sample(const SampleRequest& request,
                                           const CallOptions& options) const {
  return ReplyOf<SampleReply>([&](auto done) { SampleAsync(request, options, std::move(done)); });
}

std::future<absl::StatusOr<SampleReply>> Client::SampleAsync(const SampleRequest& request,
                                                             const CallOptions& options) const {
  return FutureOf<SampleReply>([&](auto done) { SampleAsync(request, options, std::move(done)); });
}

void Client::SampleAsync(const SampleRequest& request, const CallOptions& options,
                         Callback<SampleReply> done) const {
  if (LacksLayout(request.sources)) {
    SampleRequest complete = request;
    absl::Status status = InferLayouts(complete.sources);
    if (!status.ok()) return std::move(done)(std::move(status));
    return SampleAsync(complete, options, std::move(done));
  }
  if (stream_ != nullptr) return stream_->Send(request, options, std::move(done));
  client::SampleCall::Start(connection_, request, options, std::move(done));
}

absl::StatusOr<SampleBackwardReply> Client::SampleBackward(const SampleBackwardRequest& request,
                                                           const CallOptions& options) const {
  return ReplyOf<SampleBackwardReply>(
      [&](auto done) { SampleBackwardAsync(request, options, std::move(done)); });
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
  client::SampleBackwardCall::Start(connection_, complete, options, std::move(done));
}

absl::StatusOr<RaggedToDenseReply> Client::RaggedToDense(const RaggedToDenseRequest& request,
                                                         const CallOptions& options) const {
  return ReplyOf<RaggedToDenseReply>(
      [&](auto done) { RaggedToDenseAsync(request, options, std::move(done)); });
}

std::future<absl::StatusOr<RaggedToDenseReply>> Client::RaggedToDenseAsync(
    const RaggedToDenseRequest& request, const CallOptions& options) const {
  return FutureOf<RaggedToDenseReply>(
      [&](auto done) { RaggedToDenseAsync(request, options, std::move(done)); });
}

void Client::RaggedToDenseAsync(const RaggedToDenseRequest& request, const CallOptions& options,
                                Callback<RaggedToDenseReply> done) const {
  client::RaggedToDenseCall::Start(connection_, request, options, std::move(done));
}

absl::StatusOr<BuildRulebookReply> Client::BuildRulebook(const BuildRulebookRequest& request,
                                                         const CallOptions& options) const {
  return ReplyOf<BuildRulebookReply>(
      [&](auto done) { BuildRulebookAsync(request, options, std::move(done)); });
}

std::future<absl::StatusOr<BuildRulebookReply>> Client::BuildRulebookAsync(
    const BuildRulebookRequest& request, const CallOptions& options) const {
  return FutureOf<BuildRulebookReply>(
      [&](auto done) { BuildRulebookAsync(request, options, std::move(done)); });
}

void Client::BuildRulebookAsync(const BuildRulebookRequest& request, const CallOptions& options,
                                Callback<BuildRulebookReply> done) const {
  client::BuildRulebookCall::Start(connection_, request, options, std::move(done));
}

absl::StatusOr<SparseConvReply> Client::SparseConv(const SparseConvRequest& request,
                                                   const CallOptions& options) const {
  return ReplyOf<SparseConvReply>(
      [&](auto done) { SparseConvAsync(request, options, std::move(done)); });
}

std::future<absl::StatusOr<SparseConvReply>> Client::SparseConvAsync(
    const SparseConvRequest& request, const CallOptions& options) const {
  return FutureOf<SparseConvReply>(
      [&](auto done) { SparseConvAsync(request, options, std::move(done)); });
}

void Client::SparseConvAsync(const SparseConvRequest& request, const CallOptions& options,
                             Callback<SparseConvReply> done) const {
  client::SparseConvCall::Start(connection_, request, options, std::move(done));
}

absl::StatusOr<CopyReply> Client::Copy(const CopyRequest& request,
                                       const CallOptions& options) const {
  return ReplyOf<CopyReply>([&](auto done) { CopyAsync(request, options, std::move(done)); });
}

void Client::CopyAsync(const CopyRequest& request, const CallOptions& options,
                       Callback<CopyReply> done) const {
  client::CopyCall::Start(connection_, request, options, std::move(done));
}

absl::StatusOr<Tensor> Client::Upload(const Tensor& tensor, const UploadOptions& options) const {
  return UploadContent(connection_, tensor, options);
}

absl::StatusOr<Source> Client::Upload(const Source& source, const UploadOptions& options) const {
  Source resident = source;
  if (std::holds_alternative<EncodedImage>(source.content)) {
    if (source.layout == Layout::kChannelsFirst) {
      return Invalid("the layout is nchw, but encoded images decode to nhwc");
    }
    resident.layout = Layout::kChannelsLast;
  }
  GRIDSNIP_ASSIGN_OR_RETURN(resident.content, UploadContent(connection_, source.content, options));
  return resident;
}

absl::StatusOr<Tensor> Client::Fetch(const Tensor& tensor, const CallOptions& options) const {
  if (tensor.place == nullptr) return tensor;
  GRIDSNIP_ASSIGN_OR_RETURN(CopyReply reply, Copy({tensor}, options));
  return std::move(reply.tensor);
}

absl::StatusOr<SharedBuffer> Client::CreateSharedBuffer(int64_t bytes,
                                                        const CallOptions& options) const {
  const absl::Time deadline = absl::Now() + options.timeout;
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info,
                            AskForInfo(*connection_, deadline, Routing::kOwnReplica));
  if (info.shared_memory_socket.empty()) {
    return absl::FailedPreconditionError(
        "the server offers no shared buffers; start it with --shared-memory-socket PATH");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(auto mapping,
                            client::Mapping::Create(info.shared_memory_socket, bytes, deadline));
  return SharedBuffer(std::move(mapping));
}

absl::StatusOr<ServerInfo> Client::GetInfo(const CallOptions& options) const {
  return AskForInfo(*connection_, absl::Now() + options.timeout, Routing::kAnyReplica);
}

}  // namespace gridsnip

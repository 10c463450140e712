#include "gridsnip/client/channel.h"

#include <limits>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "gridsnip/proto/calls.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace gridsnip::client {
namespace {

// Short waits, so that a missing server is reported quickly. A busy one names longer ones itself.
// A stream's requests are sent again one by one, and a lost release is made up for by the expiry.
constexpr char kRetryPolicy[] = R"({"methodConfig": [
  {"name": [{"service": "gridsnip.v1.GridsnipService"}],
   "retryPolicy": {"maxAttempts": 5, "initialBackoff": "0.03s", "backoffMultiplier": 2,
                   "maxBackoff": "1s", "retryableStatusCodes": ["UNAVAILABLE"]}},
  {"name": [{"service": "gridsnip.v1.GridsnipService", "method": "SampleStream"},
            {"service": "gridsnip.v1.GridsnipService", "method": "Release"}]}]})";

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address,
                                           const std::optional<Tls>& tls) {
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
  if (!tls) {
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }
  const TlsOptions& texts = tls->texts();
  if (!texts.server_name.empty()) arguments.SetSslTargetNameOverride(texts.server_name);
  return grpc::CreateCustomChannel(address,
                                   grpc::SslCredentials({.pem_root_certs = texts.ca,
                                                         .pem_private_key = texts.key,
                                                         .pem_cert_chain = texts.certificate}),
                                   arguments);
}

}  // namespace

std::string MethodPath(std::string_view name) {
  return absl::StrCat("/gridsnip.v1.GridsnipService/", name);
}

Channel::Channel(std::string_view address, const std::optional<Tls>& tls)
    : address_(address),
      uses_tls_(tls.has_value()),
      affinity_(absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()), absl::kZeroPad16))),
      channel_(MakeChannel(address_, tls)),
      stub_(channel_) {}

void Channel::PrepareStream(const std::string& method, int64_t request_bytes,
                            grpc::ClientContext& context,
                            grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>& reactor) {
  // Any later request may name a handle.
  AddHeaders(context, request_bytes, Routing::kOwnReplica);
  stub_.PrepareBidiStreamingCall(&context, method, {}, &reactor);
}

void Channel::AddHeaders(grpc::ClientContext& context, int64_t request_bytes,
                         Routing routing) const {
  context.AddMetadata(std::string(kRequestBytesHeader), absl::StrCat(request_bytes));
  if (routing == Routing::kOwnReplica) context.AddMetadata(std::string(kAffinityHeader), affinity_);
}

bool Channel::BrokeOff(const grpc::Status& status, const grpc::ClientContext& context) const {
  const grpc::StatusCode code = status.error_code();
  // A proxy has reset the stream, or ended it with no status. This client cancels no unary call.
  if (code == grpc::CANCELLED || code == grpc::INTERNAL || code == grpc::UNKNOWN) return true;
  // A server that refuses, or is missing, has had its retries.
  return code == grpc::UNAVAILABLE &&
         !context.GetServerTrailingMetadata().contains("grpc-retry-pushback-ms") &&
         channel_->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_TRANSIENT_FAILURE;
}

absl::Status Channel::Explain(const grpc::Status& status) const {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kUnavailable &&
      channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    const std::string advice = uses_tls_
                                   ? " with TLS and these certificates"
                                   : absl::StrCat("; start one with `gridsnip-server --listen ",
                                                  address_, "`, or use TLS if it does");
    return absl::UnavailableError(absl::StrCat("no gridsnip server answers at ", address_, advice,
                                               " (", status.error_message(), ")"));
  }
  return {code, status.error_message()};
}

}  // namespace gridsnip::client

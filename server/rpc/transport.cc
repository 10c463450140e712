#include "gridsnip/server/rpc/transport.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/address.h"
#include "gridsnip/server/shared/socket_path.h"
#include "grpcpp/resource_quota.h"

namespace gridsnip::server {
namespace {

// Without its probing, gRPC would stay at HTTP/2's default of 16 KiB.
constexpr int kFrameBytes = 4 << 20;

}  // namespace

void ConfigureTransport(const ServerOptions& options, grpc::ServerBuilder& builder) {
  const ServerLimits& limits = options.limits;
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_request_bytes));
  // Otherwise a second server would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // So that callers who vanished give back their memory.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  // Left to itself, gRPC lets each call send megabytes before the server can refuse it. A call
  // that is being read gets a further 1 MiB of window.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             static_cast<int>(options.window_bytes));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kFrameBytes);
  // A compressed message has no size to admit it by.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  // gRPC cannot cut one read short, so callers who send more than they declared are bounded
  // together: past this quota it cancels calls. Honest callers stay under half of it.
  grpc::ResourceQuota quota;
  quota.Resize(2 * (limits.memory_bytes + options.unsized_reads * limits.max_request_bytes));
  builder.SetResourceQuota(quota);
}

absl::Status AddListeners(const ServerOptions& options, const Certificates* certificates,
                          grpc::ServerBuilder& builder, int* first_port) {
  for (const std::string& address : options.listen) {
    const std::optional<std::string> path = SocketPath(address);
    // gRPC would take the file over from a server that is using it.
    if (path) GRIDSNIP_RETURN_IF_ERROR(ClaimSocketPath(*path));
    // A socket file has permissions to guard it.
    const bool uses_tls = certificates != nullptr && !path;
    if (!uses_tls && !IsLocal(address)) {
      if (!options.allow_plaintext) {
        return Invalid("cannot listen on ", absl::CHexEscape(address),
                       " without TLS, as it is not a loopback address; give --tls-certificate and "
                       "--tls-key, or --allow-plaintext");
      }
      LOG(WARNING) << "there is no TLS on " << absl::CHexEscape(address)
                   << ": whoever can reach it can call the server";
    }
    builder.AddListeningPort(
        address, uses_tls ? certificates->MakeCredentials() : grpc::InsecureServerCredentials(),
        std::exchange(first_port, nullptr));
  }
  return absl::OkStatus();
}

}  // namespace gridsnip::server

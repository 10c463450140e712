#include "gridsnip/server/rpc/server.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/rpc/call.h"
#include "gridsnip/server/rpc/control_service.h"
#include "gridsnip/server/rpc/stream.h"
#include "gridsnip/server/shared/buffer_server.h"
#include "gridsnip/server/shared/socket_path.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace gridsnip::server {
namespace {

constexpr absl::Duration kShutdownGrace = absl::Seconds(10);
constexpr absl::Duration kLongestSweepPeriod = absl::Seconds(5);

class OperationService final : public grpc::CallbackGenericService {
 public:
  explicit OperationService(Resources& resources) : resources_(resources) {}

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    const Method* method = FindMethod(context->method());
    if (method == nullptr) return CallbackGenericService::CreateReactor(context);
    if (method->is_stream) return streams_.Start(*method, *context);
    return StartCall(resources_, *method, *context);
  }

  void Drain() { streams_.Drain(); }

 private:
  Resources& resources_;
  Streams streams_{resources_};
};

// gRPC would take the file over from a server that is using it.
absl::Status ClaimIfUnixSocket(std::string_view address) {
  if (!absl::ConsumePrefix(&address, "unix://") && !absl::ConsumePrefix(&address, "unix:")) {
    return absl::OkStatus();
  }
  return ClaimSocketPath(std::string(address));
}

void ConfigureTransport(const ServerOptions& options, grpc::ServerBuilder& builder) {
  const ServerLimits& limits = options.limits;
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_request_bytes));
  // Otherwise a second server would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // So that callers who vanished give back their memory.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  // A compressed message has no size to admit it by.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  // gRPC cannot cut one read short, so callers who send more than they declared are bounded
  // together: past this quota it cancels calls. Honest callers stay under half of it.
  grpc::ResourceQuota quota;
  quota.Resize(2 * (limits.memory_bytes + options.unsized_reads * limits.max_request_bytes));
  builder.SetResourceQuota(quota);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(const ServerOptions& options, std::unique_ptr<Device> device,
             std::function<void(const absl::Status&)> on_fatal)
      : resources_{options, Engine(std::move(device), options.max_batch,
                                   [this, on_fatal = std::move(on_fatal)](const absl::Status& why) {
                                     server_->GetHealthCheckService()->Shutdown();
                                     on_fatal(why);
                                   })} {}

  ~GrpcServer() override {
    stopping_.Notify();
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    operations_.Drain();
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kShutdownGrace));
  }

  absl::Status Listen() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    const ServerOptions& options = resources_.options;
    if (!options.shared_memory_socket.empty()) {
      GRIDSNIP_ASSIGN_OR_RETURN(
          buffers_, BufferServer::Start(options.shared_memory_socket, resources_.engine.device(),
                                        resources_.shared_memory, resources_.shared));
    }
    grpc::ServerBuilder builder;
    ConfigureTransport(options, builder);
    address_ = options.listen.front();
    int port = 0;
    for (const std::string& address : options.listen) {
      GRIDSNIP_RETURN_IF_ERROR(ClaimIfUnixSocket(address));
      builder.AddListeningPort(address, grpc::InsecureServerCredentials(),
                               &address == &options.listen.front() ? &port : nullptr);
    }
    builder.RegisterService(&control_);
    builder.RegisterCallbackGenericService(&operations_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot listen on ", absl::CHexEscape(absl::StrJoin(options.listen, " or ")),
                       ": it is in use, or is no address of this machine; see --listen"));
    }
    server_->GetHealthCheckService()->SetServingStatus(v1::GridsnipService::service_full_name(),
                                                       true);
    if (address_.ends_with(":0")) address_.replace(address_.size() - 1, 1, absl::StrCat(port));
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

 private:
  void RemoveExpiredTensors() {
    const absl::Duration period = std::min(
        kLongestSweepPeriod, absl::Seconds(resources_.options.limits.resident_seconds) / 4);
    while (!stopping_.WaitForNotificationWithTimeout(period)) {
      resources_.resident.RemoveExpired(absl::Now());
    }
  }

  Resources resources_;
  ControlService control_{resources_};
  OperationService operations_{resources_};
  std::string address_;
  std::unique_ptr<BufferServer> buffers_;
  std::unique_ptr<grpc::Server> server_;
  absl::Notification stopping_;
  std::jthread sweeper_{[this] { RemoveExpiredTensors(); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    const ServerOptions& options, std::unique_ptr<Device> device,
    std::function<void(const absl::Status&)> on_fatal) {
  auto server = std::make_unique<GrpcServer>(options, std::move(device), std::move(on_fatal));
  GRIDSNIP_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace gridsnip::server

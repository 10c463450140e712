#include "gridsnip/server/rpc/server.h"

#include <atomic>
#include <optional>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/address.h"
#include "gridsnip/server/budgets.h"
#include "gridsnip/server/memory/host.h"
#include "gridsnip/server/metrics/http_server.h"
#include "gridsnip/server/rpc/call.h"
#include "gridsnip/server/rpc/caretaker.h"
#include "gridsnip/server/rpc/control_service.h"
#include "gridsnip/server/rpc/metrics_page.h"
#include "gridsnip/server/rpc/stream.h"
#include "gridsnip/server/rpc/transport.h"
#include "gridsnip/server/shared/buffer_server.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace gridsnip::server {
namespace {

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

class GrpcServer final : public Server {
 public:
  GrpcServer(const ServerOptions& options, std::unique_ptr<Device> device,
             std::function<void(const absl::Status&)> on_fatal)
      : resources_{options, Engine(std::move(device), options.max_batch,
                                   [this, on_fatal = std::move(on_fatal)](const absl::Status& why) {
                                     TurnHealthRed();
                                     on_fatal(why);
                                   })} {}

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    TurnHealthRed();
    const absl::Time deadline = absl::Now() + absl::Seconds(resources_.options.drain_seconds);
    resources_.stops_at = absl::ToChronoTime(deadline);
    operations_.Drain();
    server_->Shutdown(resources_.stops_at.load());
    LOG_IF(WARNING, absl::Now() >= deadline)
        << "cancelled the calls that had not finished in time (--drain-seconds)";
  }

  absl::Status Listen() {
    const ServerOptions& options = resources_.options;
    if (options.tls != TlsFiles()) {
      GRIDSNIP_ASSIGN_OR_RETURN(certificates_, Certificates::Load(options.tls));
    }
    if (!options.shared_memory_socket.empty()) {
      GRIDSNIP_ASSIGN_OR_RETURN(
          buffers_, BufferServer::Start(options.shared_memory_socket, resources_.engine.device(),
                                        resources_.shared_memory, resources_.shared));
    }
    if (!options.metrics_listen.empty()) GRIDSNIP_RETURN_IF_ERROR(StartHttp());
    const absl::Status status = StartGrpc();
    started_.Notify();
    GRIDSNIP_RETURN_IF_ERROR(status);
    caretaker_.emplace(resources_, certificates_.get());
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

 private:
  absl::Status StartHttp() {
    const auto metrics = [this] { return MetricsPage(resources_, serving_, certificates_.get()); };
    GRIDSNIP_ASSIGN_OR_RETURN(http_,
                              HttpServer::Start(resources_.options.metrics_listen,
                                                {metrics, [this] { return serving_.load(); }}));
    LOG(INFO) << "metrics are at http://" << http_->address() << "/metrics";
    return absl::OkStatus();
  }

  absl::Status StartGrpc() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    const ServerOptions& options = resources_.options;
    grpc::ServerBuilder builder;
    ConfigureTransport(options, builder);
    int port = 0;
    GRIDSNIP_RETURN_IF_ERROR(AddListeners(options, certificates_.get(), builder, &port));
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
    serving_ = true;
    address_ = WithChosenPort(options.listen.front(), port);
    return absl::OkStatus();
  }

  void TurnHealthRed() {
    // A call can lose the device before `BuildAndStart` has returned.
    started_.WaitForNotification();
    serving_ = false;
    server_->GetHealthCheckService()->Shutdown();
  }

  Resources resources_;
  ControlService control_{resources_};
  OperationService operations_{resources_};
  std::string address_;
  std::atomic<bool> serving_ = false;
  absl::Notification started_;
  std::unique_ptr<Certificates> certificates_;
  std::unique_ptr<BufferServer> buffers_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Caretaker> caretaker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    ServerOptions options, std::unique_ptr<Device> device,
    std::function<void(const absl::Status&)> on_fatal) {
  ServerLimits& limits = options.limits;
  const int64_t host_bytes = HostMemoryLimit();
  limits = WithDefaultBudgets(limits, host_bytes, device->description().gpu_bytes);
  if (options.unsized_reads == 0) options.unsized_reads = limits.memory_bytes < 1 << 30 ? 2 : 4;
  LOG(INFO) << "the process may use " << host_bytes << " bytes; its budgets are --memory-bytes "
            << limits.memory_bytes << " --resident-bytes " << limits.resident_bytes
            << " --shared-bytes " << limits.shared_bytes;
  auto server = std::make_unique<GrpcServer>(options, std::move(device), std::move(on_fatal));
  GRIDSNIP_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace gridsnip::server

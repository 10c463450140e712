#include "gridsnip/server/rpc/server.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/convert.h"
#include "gridsnip/server/rpc/call.h"
#include "gridsnip/v1/service.grpc.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace gridsnip::server {
namespace {

constexpr absl::Duration kShutdownGrace = absl::Seconds(10);

using Service = v1::GridsnipService;

using WithoutOperations =
    Service::WithGenericMethod_Sample<Service::WithGenericMethod_SampleBackward<
        Service::WithGenericMethod_RaggedToDense<Service::WithGenericMethod_BuildRulebook<
            Service::WithGenericMethod_SparseConv<Service::Service>>>>>;

// Serves GetInfo, and leaves the operations to OperationService.
class InfoService final : public Service::WithCallbackMethod_GetInfo<WithoutOperations> {
 public:
  explicit InfoService(const Resources& resources) : resources_(resources) {}

  grpc::ServerUnaryReactor* GetInfo(grpc::CallbackServerContext* context,
                                    const v1::GetInfoRequest* /*request*/,
                                    v1::GetInfoResponse* response) override {
    const Device::Description& device = resources_.engine.device().description();
    const Engine::Counters engine = resources_.engine.counters();
    proto::Write({.version = GRIDSNIP_VERSION,
                  .device = device.name,
                  .limits = resources_.options.limits,
                  .counters = {.requests = resources_.requests,
                               .refusals = resources_.refusals,
                               .abandoned = resources_.abandoned,
                               .launched_requests = engine.launched_jobs,
                               .launches = engine.launches,
                               .largest_batch = engine.largest_batch,
                               .bytes_in_use = resources_.memory->in_use(),
                               .pooled_bytes = device.host_pool->pooled_bytes(),
                               .queued = engine.queued}},
                 *response);
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

 private:
  const Resources& resources_;
};

class OperationService final : public grpc::CallbackGenericService {
 public:
  explicit OperationService(Resources& resources) : resources_(resources) {}

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    const Method* method = FindMethod(context->method());
    if (method == nullptr) return CallbackGenericService::CreateReactor(context);
    return StartCall(resources_, *method, *context);
  }

 private:
  Resources& resources_;
};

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
      : resources_{options, Engine(std::move(device),
                                   [this, on_fatal = std::move(on_fatal)](const absl::Status& why) {
                                     server_->GetHealthCheckService()->Shutdown();
                                     on_fatal(why);
                                   })} {}

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kShutdownGrace));
  }

  absl::Status Listen() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    address_ = resources_.options.listen;
    int port = 0;
    grpc::ServerBuilder builder;
    ConfigureTransport(resources_.options, builder);
    builder.AddListeningPort(address_, grpc::InsecureServerCredentials(), &port);
    builder.RegisterService(&info_);
    builder.RegisterCallbackGenericService(&operations_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot listen on ", absl::CHexEscape(address_),
                       ": it is in use, or is no address of this machine; see --listen"));
    }
    server_->GetHealthCheckService()->SetServingStatus(Service::service_full_name(), true);
    if (address_.ends_with(":0")) address_.replace(address_.size() - 1, 1, absl::StrCat(port));
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

 private:
  Resources resources_;
  InfoService info_{resources_};
  OperationService operations_{resources_};
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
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

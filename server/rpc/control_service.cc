#include "gridsnip/server/rpc/control_service.h"

#include "gridsnip/proto/convert.h"
#include "gridsnip/server/rpc/admission.h"
#include "gridsnip/server/rpc/parse.h"

namespace gridsnip::server {
namespace {

grpc::ServerUnaryReactor* Finish(grpc::CallbackServerContext& context, const absl::Status& status) {
  grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
  reactor->Finish(FinalStatus(context, status));
  return reactor;
}

}  // namespace

grpc::ServerUnaryReactor* ControlService::GetInfo(grpc::CallbackServerContext* context,
                                                  const v1::GetInfoRequest* /*request*/,
                                                  v1::GetInfoResponse* response) {
  const Device::Description& device = resources_.engine.device().description();
  const Engine::Counters engine = resources_.engine.counters();
  proto::Write(
      {.version = GRIDSNIP_VERSION,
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
                    .queued = engine.queued,
                    .resident_tensors = resources_.resident.size(),
                    .resident_bytes_in_use = resources_.resident_memory->in_use(),
                    .shared_bytes_in_use = resources_.shared_memory->in_use()},
       .jpeg_decoder = std::string(device.jpeg_decoder ? device.jpeg_decoder->name() : "cpu"),
       .shared_memory_socket = resources_.options.shared_memory_socket},
      *response);
  return Finish(*context, absl::OkStatus());
}

grpc::ServerUnaryReactor* ControlService::Release(grpc::CallbackServerContext* context,
                                                  const grpc::ByteBuffer* request,
                                                  grpc::ByteBuffer* response) {
  grpc::ByteBuffer bytes = *request;
  v1::ReleaseRequest message;
  if (!bytes.Valid())
    return Finish(*context, absl::InvalidArgumentError("the call has no request"));
  if (const absl::Status status = Parse(bytes, message); !status.ok())
    return Finish(*context, status);
  for (const std::string_view handle : message.handles()) resources_.resident.Remove(handle);
  const grpc::Slice empty;
  *response = grpc::ByteBuffer(&empty, 1);
  return Finish(*context, absl::OkStatus());
}

}  // namespace gridsnip::server

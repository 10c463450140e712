#pragma once

#include "gridsnip/server/rpc/resources.h"
#include "gridsnip/v1/service.grpc.pb.h"

namespace gridsnip::server {

using Service = v1::GridsnipService;

using WithoutOperations = Service::WithGenericMethod_Sample<Service::WithGenericMethod_SampleStream<
    Service::WithGenericMethod_SampleBackward<Service::WithGenericMethod_RaggedToDense<
        Service::WithGenericMethod_BuildRulebook<Service::WithGenericMethod_SparseConv<
            Service::WithGenericMethod_Copy<Service::Service>>>>>>>;

// Serves the calls that need neither the device nor admission, so a full server answers them too.
class ControlService final : public Service::WithCallbackMethod_GetInfo<
                                 Service::WithRawCallbackMethod_Release<WithoutOperations>> {
 public:
  explicit ControlService(Resources& resources) : resources_(resources) {}

  grpc::ServerUnaryReactor* GetInfo(grpc::CallbackServerContext* context,
                                    const v1::GetInfoRequest* request,
                                    v1::GetInfoResponse* response) override;
  grpc::ServerUnaryReactor* Release(grpc::CallbackServerContext* context,
                                    const grpc::ByteBuffer* request,
                                    grpc::ByteBuffer* response) override;

 private:
  Resources& resources_;
};

}  // namespace gridsnip::server

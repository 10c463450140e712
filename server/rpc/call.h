#pragma once

#include "gridsnip/server/rpc/methods.h"
#include "gridsnip/server/rpc/resources.h"
#include "grpcpp/generic/callback_generic_service.h"

namespace gridsnip::server {

// Takes one unary call from admission to reply. It is served as a stream because gRPC reads all of
// a unary message before asking anyone. The reactor deletes itself.
grpc::ServerGenericBidiReactor* StartCall(Resources& resources, const Method& method,
                                          grpc::CallbackServerContext& context);

}  // namespace gridsnip::server

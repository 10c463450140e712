#pragma once

#include "absl/status/status.h"
#include "gridsnip/server/options.h"
#include "gridsnip/server/rpc/certificates.h"
#include "grpcpp/server_builder.h"

namespace gridsnip::server {

// Bounds what gRPC takes in before the server has admitted it.
void ConfigureTransport(const ServerOptions& options, grpc::ServerBuilder& builder);

// `certificates` is null without TLS. `first_port` is set when the server starts.
absl::Status AddListeners(const ServerOptions& options, const Certificates* certificates,
                          grpc::ServerBuilder& builder, int* first_port);

}  // namespace gridsnip::server

// The operations that the server offers, from the bytes of a request to those of its reply.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/operation.h"
#include "grpcpp/support/byte_buffer.h"

namespace gridsnip::server {

struct Method {
  std::string_view path;
  // Whether `plan` takes little time for a small message.
  bool plans_quickly;
  absl::StatusOr<std::unique_ptr<Operation>> (*plan)(grpc::ByteBuffer& request,
                                                     const ServerLimits& limits);
  // `operation` came from `plan`.
  grpc::Status (*reply)(const Operation& operation, const absl::Cord& output, CallStats stats,
                        grpc::ByteBuffer& reply);
};

// Null when there is none.
const Method* FindMethod(std::string_view path);

}  // namespace gridsnip::server

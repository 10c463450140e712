// Letting a request in against the memory budget, and turning one away.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "gridsnip/server/rpc/resources.h"
#include "grpcpp/server_context.h"

namespace gridsnip::server {

// About what gRPC and the server allocate for any request.
inline constexpr int64_t kCallBytes = 16 << 10;
// A smaller message may be planned on gRPC's thread, and holds too little for its transfer to be
// timed.
inline constexpr int64_t kSmallMessageBytes = 64 << 10;

// The size in the caller's header, if it sent one.
absl::StatusOr<std::optional<int64_t>> DeclaredBytes(const grpc::CallbackServerContext& context,
                                                     const ServerLimits& limits);

// INVALID_ARGUMENT for a message that is larger than was declared.
absl::Status CheckDeclared(int64_t bytes, std::optional<int64_t> declared);

// Room for a new request of that size, at once or not at all.
absl::StatusOr<Claim> Admit(Resources& resources, Caller& caller, int64_t request_bytes);

// The same for a message that is still to be read. It has room for its staged copy too, so that it
// is not read only to be refused.
absl::StatusOr<Claim> AdmitUnread(Resources& resources, Caller& caller, int64_t request_bytes);

// RESOURCE_EXHAUSTED for what an idle server could not hold either.
absl::Status CheckCouldFit(const ServerLimits& limits, int64_t bytes);

// UNAVAILABLE.
absl::Status NoRoom(const ServerLimits& limits);

// Adds a request's failure to the counters.
void CountFailure(Resources& resources, const Method& method, const absl::Status& status);

// The status that ends a call. With UNAVAILABLE, a trailer says when to try again.
grpc::Status FinalStatus(grpc::CallbackServerContext& context, const absl::Status& status);

}  // namespace gridsnip::server

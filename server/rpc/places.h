// Finds the resident and shared tensors that a request names.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "gridsnip/server/rpc/methods.h"
#include "gridsnip/server/rpc/resources.h"

namespace gridsnip::server {

// What `CopyToHost` will have to do.
struct HostCopies {
  int64_t tensors = 0;
  int64_t bytes = 0;
};

// Gives each tensor that has a place a `Located` one. NOT_FOUND for an unknown handle or buffer.
absl::StatusOr<HostCopies> Locate(Handler& handler, Resources& resources);

// After that: makes an inline copy of each that the host checks, or that its owner could otherwise
// change under a kernel that relies on it.
absl::Status CopyToHost(Handler& handler, Engine& engine);

// The `bytes` bytes at `start`, whose offset is a multiple of `alignment`. `what` names it in
// errors.
absl::StatusOr<Block> FindShared(std::string_view what, const Place& start, int64_t bytes,
                                 int64_t alignment, Resources& resources);

}  // namespace gridsnip::server

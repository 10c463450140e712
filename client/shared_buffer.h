#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/proto/place.h"

namespace gridsnip {
namespace client {
class Mapping;
}  // namespace client

// Host memory that this process and a server on the same machine both see. Copies refer to the same
// memory, which lasts until the last copy, view, result and call that uses it has gone.
//
// From the start of a call until its reply, do not write to its inputs or touch its results' room.
// docs/transport.md says what holds after a call that failed.
class SharedBuffer {
 public:
  // Starts at a page boundary, and holds zeros at first.
  [[nodiscard]] std::byte* data() const;
  [[nodiscard]] int64_t size() const;

  // The tensor that lies `offset` bytes in, for any request. Its `bytes` are the buffer's own, and
  // change with it. INVALID_ARGUMENT if it does not fit.
  [[nodiscard]] absl::StatusOr<Tensor> View(ElementType type, Shape shape,
                                            int64_t offset = 0) const;

  // For a request's `result`: room of `bytes` bytes at `offset`, a multiple of 64. The reply's
  // tensors are then views.
  [[nodiscard]] ResultPlace Result(int64_t offset, int64_t bytes) const;

 private:
  friend class Client;
  explicit SharedBuffer(std::shared_ptr<const client::Mapping> mapping);

  std::shared_ptr<const client::Mapping> mapping_;
};

}  // namespace gridsnip

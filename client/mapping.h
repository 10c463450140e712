// What stands behind a SharedBuffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/proto/descriptor.h"
#include "gridsnip/proto/place.h"

namespace gridsnip::client {

// A shared buffer in this process's memory. The server keeps its side for as long as this lives.
class Mapping : public std::enable_shared_from_this<Mapping> {
 public:
  // Asks the server that listens at the Unix socket `path` for a new buffer.
  static absl::StatusOr<std::shared_ptr<const Mapping>> Create(const std::string& path,
                                                               int64_t bytes, absl::Time deadline);

  Mapping(proto::Descriptor socket, std::string id, absl::Span<std::byte> memory)
      : socket_(std::move(socket)), id_(std::move(id)), memory_(memory) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] absl::Span<std::byte> memory() const { return memory_; }
  // A `SharedPlace`.
  [[nodiscard]] std::shared_ptr<const Place> At(int64_t offset) const;
  [[nodiscard]] absl::StatusOr<Tensor> View(ElementType type, Shape shape, int64_t offset) const;

 private:
  const proto::Descriptor socket_;
  const std::string id_;
  const absl::Span<std::byte> memory_;
};

class SharedPlace final : public Place {
 public:
  SharedPlace(std::shared_ptr<const Mapping> mapping, std::string id, int64_t offset)
      : Place(Storage::kShared, std::move(id), offset), mapping_(std::move(mapping)) {}

  [[nodiscard]] const Mapping& mapping() const { return *mapping_; }

 private:
  const std::shared_ptr<const Mapping> mapping_;
};

}  // namespace gridsnip::client

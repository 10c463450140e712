#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gridsnip/proto/descriptor.h"
#include "gridsnip/proto/place.h"

namespace gridsnip::testing {

// A shared buffer as the protocol gives it. Nothing checks its offsets, and no call keeps it open.
struct RawBuffer {
  static absl::StatusOr<RawBuffer> Create(const std::string& path, int64_t bytes);

  [[nodiscard]] std::shared_ptr<const Place> At(int64_t offset) const {
    return std::make_shared<Place>(Storage::kShared, id, offset);
  }

  proto::Descriptor socket{-1};
  proto::Descriptor file{-1};
  std::string id;
};

// To a shared-memory socket. Not open if that fails, and then errno says why.
proto::Descriptor ConnectTo(const sockaddr_un& address);

}  // namespace gridsnip::testing

// What both ends of the shared-memory socket need.
#pragma once

#include <sys/un.h>
#include <unistd.h>

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message_lite.h"

namespace gridsnip::proto {

// Closes a file descriptor on destruction.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// INVALID_ARGUMENT for a path that is too long for a socket.
absl::StatusOr<sockaddr_un> SocketAddress(std::string_view path);

// Sends `message` as one packet, with `attached` if that is open. It never blocks.
absl::Status SendPacket(const Descriptor& socket, const google::protobuf::MessageLite& message,
                        const Descriptor& attached = Descriptor());

// Reads one packet into `message`, and gives the descriptor that came with it, if one did.
// UNAVAILABLE when the other end has closed.
absl::StatusOr<Descriptor> ReceivePacket(const Descriptor& socket,
                                         google::protobuf::MessageLite& message);

}  // namespace gridsnip::proto

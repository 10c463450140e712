#include "gridsnip/proto/descriptor.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

#include "absl/strings/escaping.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::proto {
namespace {

struct alignas(cmsghdr) Control : std::array<char, CMSG_SPACE(sizeof(int))> {};

}  // namespace

absl::StatusOr<sockaddr_un> SocketAddress(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return Invalid("the socket path \"", absl::CHexEscape(path), "\" has ", path.size(),
                   " bytes; expected 1 to ", sizeof(address.sun_path) - 1);
  }
  path.copy(address.sun_path, path.size());
  return address;
}

absl::Status SendPacket(const Descriptor& socket, const google::protobuf::MessageLite& message,
                        const Descriptor& attached) {
  std::string bytes = message.SerializeAsString();
  iovec data{bytes.data(), bytes.size()};
  msghdr packet{.msg_iov = &data, .msg_iovlen = 1};
  Control control{};
  if (attached.is_open()) {
    packet.msg_control = control.data();
    packet.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&packet);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    const int number = attached.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof(number));
  }
  if (sendmsg(socket.get(), &packet, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write to the shared-memory socket");
}

absl::StatusOr<Descriptor> ReceivePacket(const Descriptor& socket,
                                         google::protobuf::MessageLite& message) {
  std::array<char, 1024> bytes{};
  iovec data{bytes.data(), bytes.size()};
  Control control{};
  // The kernel closes the descriptors that do not fit, so there is room for exactly one.
  msghdr packet{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket.get(), &packet, MSG_CMSG_CLOEXEC));
  if (length < 0) return absl::ErrnoToStatus(errno, "cannot read the shared-memory socket");
  int number = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
      rights->cmsg_len >= CMSG_LEN(sizeof(int))) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof(number));
  }
  Descriptor attached(number);
  if (length == 0) return absl::UnavailableError("the shared-memory socket was closed");
  if ((packet.msg_flags & MSG_TRUNC) != 0 ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(length))) {
    return Invalid("the packet is not a ", message.GetTypeName());
  }
  return attached;
}

}  // namespace gridsnip::proto

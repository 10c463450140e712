#include "gridsnip/tests/e2e/raw_buffer.h"

#include <sys/socket.h>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/v1/storage.pb.h"

namespace gridsnip::testing {

absl::StatusOr<RawBuffer> RawBuffer::Create(const std::string& path, int64_t bytes) {
  GRIDSNIP_ASSIGN_OR_RETURN(const sockaddr_un address, proto::SocketAddress(path));
  RawBuffer buffer{ConnectTo(address)};
  v1::SharedBufferRequest request;
  request.set_bytes(bytes);
  GRIDSNIP_RETURN_IF_ERROR(proto::SendPacket(buffer.socket, request));
  v1::SharedBufferResponse response;
  GRIDSNIP_ASSIGN_OR_RETURN(buffer.file, proto::ReceivePacket(buffer.socket, response));
  if (response.has_error()) return proto::Read(response.error());
  buffer.id = response.buffer();
  return buffer;
}

proto::Descriptor ConnectTo(const sockaddr_un& address) {
  proto::Descriptor peer(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return proto::Descriptor();
  }
  return peer;
}

}  // namespace gridsnip::testing

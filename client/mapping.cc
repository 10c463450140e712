#include "gridsnip/client/mapping.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "gridsnip/client/borrow.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/v1/storage.pb.h"

namespace gridsnip::client {
namespace {

using proto::Descriptor;

// Connecting and reading each give up after the time that is left now.
absl::StatusOr<Descriptor> Connect(const std::string& path, absl::Time deadline) {
  GRIDSNIP_ASSIGN_OR_RETURN(const sockaddr_un address, proto::SocketAddress(path));
  // Zero would mean no limit.
  const timeval timeout = absl::ToTimeval(std::max(deadline - absl::Now(), absl::Milliseconds(1)));
  Descriptor peer(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (peer.is_open() &&
      setsockopt(peer.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
      setsockopt(peer.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
      connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) {
    return peer;
  }
  const int error = errno;
  return absl::ErrnoToStatus(
      error, absl::StrCat("cannot open the server's shared-memory socket ", absl::CHexEscape(path),
                          ", which needs the same machine and the right to write to that file"));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Mapping>> Mapping::Create(const std::string& path,
                                                               int64_t bytes, absl::Time deadline) {
  GRIDSNIP_ASSIGN_OR_RETURN(Descriptor peer, Connect(path, deadline));
  v1::SharedBufferRequest request;
  request.set_bytes(bytes);
  GRIDSNIP_RETURN_IF_ERROR(proto::SendPacket(peer, request));
  v1::SharedBufferResponse response;
  const absl::StatusOr<Descriptor> file = proto::ReceivePacket(peer, response);
  if (!file.ok()) {
    if (absl::Now() < deadline) return file.status();
    return absl::DeadlineExceededError("the server did not hand out a shared buffer in time");
  }
  if (!response.has_buffer()) return proto::Read(response.error());
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file->get(), 0);
  if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map the shared buffer");
  return std::make_shared<const Mapping>(std::move(peer), std::string(response.buffer()),
                                         absl::MakeSpan(static_cast<std::byte*>(start), bytes));
}

Mapping::~Mapping() { munmap(memory_.data(), memory_.size()); }

std::shared_ptr<const Place> Mapping::At(int64_t offset) const {
  return std::make_shared<SharedPlace>(shared_from_this(), id_, offset);
}

absl::StatusOr<Tensor> Mapping::View(ElementType type, Shape shape, int64_t offset) const {
  GRIDSNIP_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize("the view", type, shape));
  const int64_t size = std::ssize(memory_);
  if (offset < 0 || offset > size || bytes > size - offset) {
    return Invalid("the view has ", bytes, " bytes at offset ", offset,
                   "; expected them to lie within its shared buffer of ", size);
  }
  return Tensor{type, std::move(shape),
                ShareBytes(memory_.data() + offset, bytes, shared_from_this()), At(offset)};
}

}  // namespace gridsnip::client

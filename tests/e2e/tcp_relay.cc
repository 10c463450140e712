#include "gridsnip/tests/e2e/tcp_relay.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace gridsnip::testing {
namespace {

constexpr int kBufferBytes = 64 << 10;

sockaddr_in Loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

sockaddr* AsGeneric(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

// It holds little and sends at once, and closing it resets its connection. Accepted sockets inherit
// all that.
int AbruptSocket() {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const linger no_time = {1, 0};
  const int on = 1;
  PCHECK(setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &no_time, sizeof no_time) == 0);
  PCHECK(setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
  PCHECK(setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &kBufferBytes, sizeof kBufferBytes) == 0);
  return descriptor;
}

}  // namespace

TcpRelay::TcpRelay(const std::string& server_address, absl::Duration pause)
    : server_port_(std::stoi(server_address.substr(server_address.rfind(':') + 1))),
      pause_(pause),
      listener_(AbruptSocket()) {
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof address;
  PCHECK(bind(listener_, AsGeneric(address), size) == 0 && listen(listener_, 4) == 0 &&
         getsockname(listener_, AsGeneric(address), &size) == 0);
  address_ = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
  thread_ = std::thread(&TcpRelay::Serve, this);
}

TcpRelay::~TcpRelay() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void TcpRelay::Serve() {
  for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const int server = AbruptSocket();
    sockaddr_in address = Loopback(server_port_);
    if (connect(server, AsGeneric(address), sizeof address) == 0) {
      const std::jthread replies(&TcpRelay::Pump, this, server, client);
      Pump(client, server);
    }
    close(server);
    close(client);
  }
}

void TcpRelay::Pump(int from, int to) {
  std::array<char, kBufferBytes> buffer;
  for (int64_t size = 0; (size = recv(from, buffer.data(), buffer.size(), 0)) > 0;) {
    const int64_t allowed = std::clamp<int64_t>(bytes_left_.fetch_sub(size), 0, size);
    if (send(to, buffer.data(), allowed, MSG_NOSIGNAL) != allowed) break;
    if (allowed < size) {
      bytes_left_ = INT64_MAX;
      ++cuts_;
      break;
    }
    absl::SleepFor(pause_);
  }
  // Wakes the other direction, and tells the peer nothing.
  shutdown(to, SHUT_RD);
}

}  // namespace gridsnip::testing

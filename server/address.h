// The addresses that the server is told to listen on.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gridsnip::server {

struct HostAndPort {
  // Without the brackets of an IPv6 address.
  std::string host;
  int port = 0;
};

std::optional<HostAndPort> SplitAddress(std::string_view address);

// The file that a unix: address names.
std::optional<std::string> SocketPath(std::string_view address);

// Whether only this machine can connect. Any name but localhost is taken to reach further.
bool IsLocal(std::string_view address);

// `address`, with `port` in place of a port 0.
std::string WithChosenPort(std::string address, int port);

}  // namespace gridsnip::server

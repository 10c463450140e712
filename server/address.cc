#include "gridsnip/server/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstdint>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace gridsnip::server {

std::optional<HostAndPort> SplitAddress(std::string_view address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == std::string_view::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port < 0 || port > UINT16_MAX) {
    return std::nullopt;
  }
  std::string_view host = address.substr(0, colon);
  const bool is_whole = absl::ConsumePrefix(&host, "[") ? absl::ConsumeSuffix(&host, "]")
                                                        : host.find(':') == std::string_view::npos;
  if (!is_whole || host.empty()) return std::nullopt;
  return HostAndPort{std::string(host), port};
}

std::optional<std::string> SocketPath(std::string_view address) {
  if (!absl::ConsumePrefix(&address, "unix://") && !absl::ConsumePrefix(&address, "unix:")) {
    return std::nullopt;
  }
  return std::string(address);
}

bool IsLocal(std::string_view address) {
  if (address.starts_with("unix:") || address.starts_with("unix-abstract:")) return true;
  const std::optional<HostAndPort> parts = SplitAddress(address);
  if (!parts) return false;
  const char* host = parts->host.c_str();
  if (in_addr ip{}; inet_pton(AF_INET, host, &ip) == 1) {
    return ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (in6_addr ip{}; inet_pton(AF_INET6, host, &ip) == 1) return IN6_IS_ADDR_LOOPBACK(&ip);
  return parts->host == "localhost";
}

std::string WithChosenPort(std::string address, int port) {
  if (address.ends_with(":0")) address.replace(address.size() - 1, 1, absl::StrCat(port));
  return address;
}

}  // namespace gridsnip::server

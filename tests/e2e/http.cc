#include "gridsnip/tests/e2e/http.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace gridsnip::testing {
namespace {

double NumberAfter(std::string_view text, std::string_view words) {
  const size_t start = text.find(words);
  if (start == std::string_view::npos) return NAN;
  return std::stod(std::string(text.substr(start + words.size(), 32)));
}

}  // namespace

Page Get(int port, std::string_view path) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const std::string request = absl::StrCat("GET ", path, " HTTP/1.0\r\n\r\n");
  std::string response;
  if (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    send(connection, request.data(), request.size(), MSG_NOSIGNAL);
    std::array<char, 4096> part{};
    for (ssize_t size = 0; (size = read(connection, part.data(), part.size())) > 0;) {
      response.append(part.data(), size);
    }
  }
  close(connection);
  if (response.empty()) return {};
  return {static_cast<int>(NumberAfter(response, " ")),
          response.substr(response.find("\r\n\r\n") + 4)};
}

int MetricsPort(std::string_view output) {
  return static_cast<int>(NumberAfter(output, "metrics are at http://127.0.0.1:"));
}

double ValueOf(std::string_view metrics, std::string_view series) {
  return NumberAfter(metrics, absl::StrCat("\n", series, " "));
}

}  // namespace gridsnip::testing

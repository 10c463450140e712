#include "gridsnip/server/metrics/http_server.h"

#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/address.h"
#include "httplib.h"

namespace gridsnip::server {
namespace {

constexpr int kThreads = 2;
// So that a few stalled connections do not hold up a probe.
constexpr int kMostThreads = 32;
constexpr int kMostWaitingConnections = 256;
constexpr int kPatienceSeconds = 2;

}  // namespace

HttpServer::HttpServer() : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] {
    return new httplib::ThreadPool(kThreads, kMostThreads, kMostWaitingConnections);
  };
  server_->set_keep_alive_max_count(1)
      .set_keep_alive_timeout(kPatienceSeconds)
      .set_read_timeout(kPatienceSeconds)
      .set_write_timeout(kPatienceSeconds)
      .set_payload_max_length(0)
      // By default a second server would silently share the port.
      .set_socket_options(
          [](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
}

HttpServer::~HttpServer() { server_->stop(); }

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              Pages pages) {
  const std::optional<HostAndPort> parts = SplitAddress(address);
  if (!parts) {
    return Invalid("--metrics-listen is \"", absl::CHexEscape(address), "\"; expected HOST:PORT");
  }
  std::unique_ptr<HttpServer> http(new HttpServer);
  httplib::Server& server = *http->server_;
  server.Get("/metrics", [metrics = std::move(pages.metrics)](const auto&, auto& response) {
    response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
  server.Get("/healthz", [is_serving = std::move(pages.is_serving)](const auto&, auto& response) {
    const bool serving = is_serving();
    response.status = serving ? httplib::OK_200 : httplib::ServiceUnavailable_503;
    response.set_content(serving ? "serving\n" : "not serving\n", "text/plain");
  });

  const int port = parts->port == 0 ? server.bind_to_any_port(parts->host)
                   : server.bind_to_port(parts->host, parts->port) ? parts->port
                                                                   : -1;
  if (port < 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot listen on ", absl::CHexEscape(address),
                     ": it is in use, or is no address of this machine; see --metrics-listen"));
  }
  http->address_ = WithChosenPort(address, port);
  http->thread_ = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
  return http;
}

}  // namespace gridsnip::server

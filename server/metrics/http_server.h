#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace httplib {
class Server;
}

namespace gridsnip::server {

// Serves /metrics and /healthz, on threads of its own.
class HttpServer {
 public:
  struct Pages {
    std::function<std::string()> metrics;
    std::function<bool()> is_serving;
  };

  // `address` is HOST:PORT. Returns once it listens.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address, Pages pages);
  ~HttpServer();

  // With the chosen port in place of 0.
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  HttpServer();

  const std::unique_ptr<httplib::Server> server_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace gridsnip::server

#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "grpcpp/alarm.h"
#include "grpcpp/generic/callback_generic_service.h"

namespace gridsnip::server {

// A stopping server closes a connection as its last call finishes. The caller's next frame then
// draws a reset, which discards what is still in the socket. So the call stays open a while.
class Linger {
 public:
  void Finish(grpc::ServerGenericBidiReactor& call, grpc::Status status, bool is_stopping) {
    if (!is_stopping) return call.Finish(std::move(status));
    alarm_.emplace().Set(std::chrono::system_clock::now() + kTime,
                         [&call, status = std::move(status)](bool) { call.Finish(status); });
  }

 private:
  // Linux's largest send buffer, 4 MiB, takes two thirds of this at 100 Mbit/s.
  static constexpr std::chrono::milliseconds kTime{500};

  std::optional<grpc::Alarm> alarm_;
};

}  // namespace gridsnip::server

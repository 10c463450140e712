#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "gridsnip/server/rpc/resources.h"
#include "grpcpp/alarm.h"
#include "grpcpp/generic/callback_generic_service.h"

namespace gridsnip::server {

// A stopping server closes a connection as its last call finishes. The caller's next frame then
// draws a reset, which discards what is still in the socket. So a call that has written since the
// stop stays open a while. Earlier writes are safe, as gRPC waits for a ping that follows them.
class Linger {
 public:
  Linger(const Resources& resources, const grpc::CallbackServerContext& context)
      : resources_(resources), context_(context) {}

  void OnWriteDone(bool ok) { is_needed_ = ok && resources_.IsStopping(); }

  void Finish(grpc::ServerGenericBidiReactor& call, grpc::Status status) {
    if (!is_needed_) return call.Finish(std::move(status));
    const Clock::time_point now = Clock::now();
    const Clock::time_point deadline = std::min(context_.deadline(), resources_.stops_at.load());
    alarm_.emplace().Set(now + std::min(kLongest, (deadline - now) / 2),
                         [&call, status = std::move(status)](bool) { call.Finish(status); });
  }

 private:
  using Clock = std::chrono::system_clock;
  // Linux's largest send buffer, 4 MiB, takes two thirds of this at 100 Mbit/s.
  static constexpr Clock::duration kLongest = std::chrono::milliseconds(500);

  const Resources& resources_;
  const grpc::CallbackServerContext& context_;
  bool is_needed_ = false;
  std::optional<grpc::Alarm> alarm_;
};

}  // namespace gridsnip::server

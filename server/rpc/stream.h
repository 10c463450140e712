#pragma once

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "gridsnip/server/rpc/methods.h"
#include "gridsnip/server/rpc/resources.h"
#include "grpcpp/generic/callback_generic_service.h"

namespace gridsnip::server {

// The open streams. Each has many requests in flight, and answers them in any order. Thread-safe.
class Streams {
 public:
  explicit Streams(Resources& resources) : resources_(resources) {}

  // The reactor deletes itself.
  grpc::ServerGenericBidiReactor* Start(const Method& method, grpc::CallbackServerContext& context);

  // Each stream, now or later, answers what it has read and then ends with UNAVAILABLE. An idle one
  // would otherwise keep the server from stopping.
  void Drain();

 private:
  class Stream;

  Resources& resources_;
  // Taken before a stream's own.
  absl::Mutex mutex_;
  absl::flat_hash_set<Stream*> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::server

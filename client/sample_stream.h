#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/connection.h"

namespace gridsnip::client {

class StreamSession;

// Sends Sample calls over a stream. It opens one on first use, and another when that has closed or
// was declared for smaller requests. Thread-safe.
class SampleStream {
 public:
  explicit SampleStream(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}
  // Calls that are under way go on.
  ~SampleStream();

  void Send(const SampleRequest& request, const CallOptions& options,
            Client::Callback<SampleReply> done);

 private:
  // For a request of that size. `refused` is one that has just turned it away.
  std::shared_ptr<StreamSession> Session(int64_t bytes, const StreamSession* refused);

  const std::shared_ptr<Connection> connection_;
  std::atomic<uint64_t> next_id_ = 1;
  absl::Mutex mutex_;
  std::shared_ptr<StreamSession> session_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::client

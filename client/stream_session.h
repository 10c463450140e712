#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "gridsnip/client/call.h"
#include "gridsnip/client/channel.h"
#include "grpcpp/alarm.h"

namespace gridsnip::client {

struct StreamEntry {
  uint64_t id;
  SampleCall call;
  // A SampleStreamRequest. It is kept until the reply, in case it has to be sent again.
  grpc::ByteBuffer bytes;
};

// One SampleStream call, which lives until gRPC is done with it. Thread-safe.
//
// A request that gets UNAVAILABLE, or that the stream leaves unanswered, is sent again as a unary
// call. gRPC then spaces out the attempts, and any error is that request's own.
class StreamSession final : public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
                            public std::enable_shared_from_this<StreamSession> {
 public:
  static std::shared_ptr<StreamSession> Open(Channel& channel, int64_t declared_bytes);
  explicit StreamSession(int64_t declared_bytes) : declared_bytes_(declared_bytes) {}

  [[nodiscard]] int64_t declared_bytes() const { return declared_bytes_; }

  // False once it has closed. Otherwise it sees to the entry's call.
  [[nodiscard]] bool Add(const std::shared_ptr<StreamEntry>& entry);
  // Takes no more requests, and ends when those that it has are answered.
  void Close();

 private:
  void OnWriteDone(bool ok) override;
  void OnReadDone(bool ok) override;
  void OnDone(const grpc::Status& status) override;
  // Ends the calls that are overdue, and a stream that is idle.
  void OnAlarm();

  // Starts the next write, if one may start, after it has released `lock`.
  void Write(absl::ReleasableMutexLock& lock) ABSL_NO_THREAD_SAFETY_ANALYSIS;
  void SetAlarm(absl::Time when) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Null if it is no longer awaited.
  std::shared_ptr<StreamEntry> Take(uint64_t id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int64_t declared_bytes_;
  grpc::ClientContext context_;
  std::shared_ptr<StreamSession> self_;
  grpc::ByteBuffer incoming_;

  absl::Mutex mutex_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<StreamEntry>> unanswered_ ABSL_GUARDED_BY(mutex_);
  int64_t unanswered_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<std::shared_ptr<StreamEntry>> unsent_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<StreamEntry> outgoing_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool half_closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool used_since_alarm_ ABSL_GUARDED_BY(mutex_) = false;
  // One alarm serves all deadlines, so that a request seldom has to set it.
  std::optional<grpc::Alarm> alarm_ ABSL_GUARDED_BY(mutex_);
  absl::Time alarm_time_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::client

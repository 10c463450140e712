#pragma once

#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "grpcpp/alarm.h"
#include "grpcpp/server_context.h"

namespace gridsnip::server {

// Cancels a call unless destroyed in time, so that a stalled caller gives back what it holds.
// `context` must outlive it.
class TransferTimer {
 public:
  TransferTimer(grpc::CallbackServerContext& context, absl::Duration limit)
      : target_(std::make_shared<Target>(&context)) {
    // The callback may run after this object is gone.
    alarm_.Set(absl::ToChronoTime(absl::Now() + limit), [target = target_](bool expired) {
      absl::MutexLock lock(target->mutex);
      if (expired && target->context != nullptr) target->context->TryCancel();
    });
  }

  ~TransferTimer() {
    absl::MutexLock lock(target_->mutex);
    target_->context = nullptr;
  }

 private:
  struct Target {
    grpc::CallbackServerContext* context ABSL_GUARDED_BY(mutex);
    absl::Mutex mutex;
  };

  const std::shared_ptr<Target> target_;
  grpc::Alarm alarm_;
};

}  // namespace gridsnip::server

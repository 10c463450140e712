#include "gridsnip/client/resident.h"

#include <cstdint>

#include "gridsnip/client/call.h"
#include "grpcpp/alarm.h"

namespace gridsnip::client {
namespace {

// Makes one outcome of several: the first error, or else whether any was true.
class Tally {
 public:
  Tally(int64_t count, OnReplaced done) : left_(count), done_(std::move(done)) {}

  void Add(const absl::StatusOr<bool>& outcome) {
    absl::ReleasableMutexLock lock(mutex_);
    any_ = any_ || outcome.value_or(false);
    if (done_ == nullptr || (--left_ > 0 && outcome.ok())) return;
    OnReplaced done = std::exchange(done_, nullptr);
    absl::StatusOr<bool> total = outcome.ok() ? any_ : outcome;
    lock.Release();
    std::move(done)(std::move(total));
  }

  grpc::Alarm alarm;

 private:
  absl::Mutex mutex_;
  int64_t left_ ABSL_GUARDED_BY(mutex_);
  bool any_ ABSL_GUARDED_BY(mutex_) = false;
  OnReplaced done_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Uploaded::Uploaded(std::shared_ptr<Connection> connection, CopyRequest upload,
                   std::shared_ptr<const Place> current)
    : Place(Storage::kResident, ""),
      connection_(std::move(connection)),
      upload_(std::move(upload)),
      current_(std::move(current)) {}

std::string Uploaded::id() const {
  absl::ReaderMutexLock lock(mutex_);
  return current_->id();
}

void Uploaded::ReplaceIfLost(const std::string& handle, OnReplaced done) const {
  absl::ReleasableMutexLock lock(mutex_);
  if (waiting_.empty() && current_->id() != handle) {
    lock.Release();
    return std::move(done)(true);
  }
  waiting_.push_back({handle, std::move(done)});
  if (waiting_.size() > 1) return;
  // NOT_FOUND does not say which of a request's handles is lost. Fetching none of the elements
  // moves no data, and is refused for its size only if the handle is known.
  const CopyRequest probe{Tensor{ElementType::kUint8, {0}, {}, current_}};
  lock.Release();
  CopyCall::Start(connection_, probe, {},
                  [self = shared_from_this()](const absl::StatusOr<CopyReply>& reply) {
                    if (absl::IsNotFound(reply.status())) return self->UploadAgain();
                    if (reply.ok() || absl::IsInvalidArgument(reply.status())) {
                      return self->Settle(nullptr);
                    }
                    self->Settle(reply.status());
                  });
}

void Uploaded::UploadAgain() const {
  CopyCall::Start(connection_, upload_, {},
                  [self = shared_from_this()](absl::StatusOr<CopyReply> reply) {
                    if (!reply.ok()) return self->Settle(reply.status());
                    self->Settle(std::move(reply->tensor.place));
                  });
}

void Uploaded::Settle(absl::StatusOr<std::shared_ptr<const Place>> replacement) const {
  std::vector<Waiter> waiting;
  {
    absl::MutexLock lock(mutex_);
    if (replacement.ok() && *replacement != nullptr) current_.swap(*replacement);
    waiting.swap(waiting_);
  }
  for (auto& [handle, done] : waiting) {
    std::move(done)(replacement.ok() ? absl::StatusOr<bool>(id() != handle) : replacement.status());
  }
}

void ReplaceLost(const std::vector<Suspect>& suspects, absl::Time deadline, OnReplaced done) {
  if (suspects.empty()) return std::move(done)(false);
  const auto tally = std::make_shared<Tally>(std::ssize(suspects), std::move(done));
  tally->alarm.Set(absl::ToChronoTime(deadline), [weak = std::weak_ptr(tally)](bool) {
    if (const std::shared_ptr<Tally> late = weak.lock()) {
      late->Add(
          absl::DeadlineExceededError("the deadline passed while a tensor was uploaded again"));
    }
  });
  for (const auto& [place, handle] : suspects) {
    place->ReplaceIfLost(handle,
                         [tally](const absl::StatusOr<bool>& outcome) { tally->Add(outcome); });
  }
}

}  // namespace gridsnip::client

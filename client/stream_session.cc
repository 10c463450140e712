#include "gridsnip/client/stream_session.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gridsnip/client/wire.h"
#include "gridsnip/proto/common.h"

namespace gridsnip::client {
namespace {

// A caller cannot be made to wait, as it may be in a callback. Past these it is refused.
constexpr int64_t kMostUnanswered = 1 << 16;
constexpr int64_t kMostUnansweredBytes = 1 << 30;
// An open stream holds memory on the server.
constexpr absl::Duration kIdlePeriod = absl::Seconds(2);

v1::SampleRequest SentRequest(const StreamEntry& entry) {
  grpc::ByteBuffer bytes = entry.bytes;
  v1::SampleStreamRequest message;
  Parse(bytes, message).IgnoreError();  // This client wrote it.
  return std::move(*message.mutable_request());
}

// Lets go of the request's bytes before the callback.
void Finish(std::shared_ptr<StreamEntry> entry, absl::StatusOr<SampleReply> reply) {
  SampleCall call = std::move(entry->call);
  entry.reset();
  std::move(call).Finish(std::move(reply));
}

void Fail(std::shared_ptr<StreamEntry> entry, absl::Status status) {
  if (absl::IsUnavailable(status)) return std::move(entry->call).Send(SentRequest(*entry));
  if (!absl::IsNotFound(status)) return Finish(std::move(entry), std::move(status));
  v1::SampleRequest sent = SentRequest(*entry);
  SampleCall call = std::move(entry->call);
  entry.reset();
  std::move(call).Recover(std::move(status), std::move(sent));
}

}  // namespace

std::shared_ptr<StreamSession> StreamSession::Open(Channel& channel, int64_t declared_bytes) {
  auto session = std::make_shared<StreamSession>(declared_bytes);
  session->self_ = session;
  {
    absl::MutexLock lock(session->mutex_);
    session->SetAlarm(absl::Now() + kIdlePeriod);
  }
  channel.PrepareStream(MethodPath("SampleStream"), declared_bytes, session->context_, *session);
  session->AddHold();  // For the writes, which callers' threads start too.
  session->StartRead(&session->incoming_);
  session->StartCall();
  return session;
}

bool StreamSession::Add(const std::shared_ptr<StreamEntry>& entry) {
  absl::ReleasableMutexLock lock(mutex_);
  if (closed_) return false;
  if (std::ssize(unanswered_) >= kMostUnanswered || unanswered_bytes_ >= kMostUnansweredBytes) {
    lock.Release();
    std::move(entry->call)
        .Finish(absl::UnavailableError(absl::StrCat("the stream is full: it holds at most ",
                                                    kMostUnanswered, " unanswered requests or ",
                                                    kMostUnansweredBytes, " bytes of them")));
    return true;
  }
  unanswered_.emplace(entry->id, entry);
  unanswered_bytes_ += entry->bytes.Length();
  unsent_.push_back(entry);
  used_since_alarm_ = true;
  if (entry->call.deadline() < alarm_time_) SetAlarm(entry->call.deadline());
  Write(lock);
  return true;
}

void StreamSession::Close() {
  absl::ReleasableMutexLock lock(mutex_);
  closed_ = true;
  Write(lock);
}

void StreamSession::Write(absl::ReleasableMutexLock& lock) {
  if (outgoing_ != nullptr || half_closed_) return;
  if (!unsent_.empty()) {
    outgoing_ = std::move(unsent_.front());
    unsent_.pop_front();
    const grpc::ByteBuffer& bytes = outgoing_->bytes;
    grpc::WriteOptions options;
    if (!unsent_.empty()) options.set_buffer_hint();
    lock.Release();
    StartWrite(&bytes, options);
  } else if (closed_) {
    half_closed_ = true;
    lock.Release();
    StartWritesDone();
    RemoveHold();
  }
}

void StreamSession::OnWriteDone(bool ok) {
  std::shared_ptr<StreamEntry> written;  // Its owner's code may run as it goes.
  absl::ReleasableMutexLock lock(mutex_);
  written.swap(outgoing_);
  if (!ok) {
    closed_ = true;
    half_closed_ = true;
    lock.Release();
    return RemoveHold();
  }
  Write(lock);
}

void StreamSession::OnReadDone(bool ok) {
  if (!ok) return Close();
  grpc::ByteBuffer bytes;
  bytes.Swap(&incoming_);
  StartRead(&incoming_);

  Scratch<v1::SampleStreamResponse> message;
  if (!Parse(bytes, *message).ok()) return context_.TryCancel();
  std::shared_ptr<StreamEntry> entry;
  {
    absl::MutexLock lock(mutex_);
    entry = Take(message->id());
  }
  if (entry == nullptr) return;
  if (!message->has_response()) return Fail(std::move(entry), proto::Read(message->error()));
  absl::StatusOr<SampleReply> reply = entry->call.Read(message->response());
  Finish(std::move(entry), std::move(reply));
}

void StreamSession::OnDone(const grpc::Status& status) {
  const std::shared_ptr<StreamSession> self = std::move(self_);
  decltype(unanswered_) unanswered;
  decltype(unsent_) unsent;
  {
    absl::MutexLock lock(mutex_);
    unanswered.swap(unanswered_);
    unsent.swap(unsent_);
  }
  for (auto& [id, entry] : unanswered) {
    Fail(std::move(entry), absl::UnavailableError(status.error_message()));
  }
}

void StreamSession::OnAlarm() {
  const absl::Time now = absl::Now();
  std::vector<std::shared_ptr<StreamEntry>> overdue;
  absl::ReleasableMutexLock lock(mutex_);
  absl::Time next = now + kIdlePeriod;
  for (const auto& [id, entry] : unanswered_) {
    if (entry->call.deadline() <= now) {
      overdue.push_back(entry);
    } else {
      next = std::min(next, entry->call.deadline());
    }
  }
  for (const auto& entry : overdue) Take(entry->id);
  // The last write may have been held back for the next, so that one goes out in any case.
  if (!overdue.empty() && !unsent_.empty()) {
    unsent_.erase(std::remove_if(unsent_.begin() + 1, unsent_.end(),
                                 [&](const auto& one) { return !unanswered_.contains(one->id); }),
                  unsent_.end());
  }
  // With nothing left to wait for, a write that hangs would only keep the callers' bytes.
  const bool stuck = unanswered_.empty() && (outgoing_ != nullptr || half_closed_);
  const bool idle = unanswered_.empty() && !used_since_alarm_;
  used_since_alarm_ = false;
  if (!stuck) SetAlarm(next);
  lock.Release();
  if (stuck || idle) Close();
  if (stuck) context_.TryCancel();
  for (auto& entry : overdue) {
    Finish(std::move(entry), absl::DeadlineExceededError("the deadline passed before the reply"));
  }
}

void StreamSession::SetAlarm(absl::Time when) {
  alarm_time_ = when;
  alarm_.emplace().Set(absl::ToChronoTime(when), [weak = weak_from_this()](bool rang) {
    if (const std::shared_ptr<StreamSession> self = rang ? weak.lock() : nullptr) self->OnAlarm();
  });
}

std::shared_ptr<StreamEntry> StreamSession::Take(uint64_t id) {
  auto node = unanswered_.extract(id);
  if (node.empty()) return nullptr;
  unanswered_bytes_ -= node.mapped()->bytes.Length();
  return std::move(node.mapped());
}

}  // namespace gridsnip::client

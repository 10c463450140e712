#include "gridsnip/client/load/sender.h"

#include <sys/prctl.h>

#include <utility>

#include "absl/time/clock.h"

namespace gridsnip::load {
namespace {

// How long after its end an open loop goes on sending the calls that are overdue.
constexpr absl::Duration kGrace = absl::Seconds(1);

}  // namespace

Sender::Sender(Caller caller, std::vector<const Exchange*> exchanges, int slots, int verify_every)
    : caller_(std::move(caller)),
      exchanges_(std::move(exchanges)),
      verify_every_(verify_every),
      slots_(slots) {
  for (Slot& slot : slots_) {
    slot.index = free_.size();
    free_.push_back(&slot);
  }
}

void Sender::Run(Phase phase) {
  phase_ = phase;
  phase_.arrivals ? RunOpenLoop() : RunClosedLoop();
  const absl::MutexLock lock(mutex_);
  while (free_.size() < slots_.size()) freed_.Wait(&mutex_);
  started_ = 0;
}

// Starts each slot, and starts it again after a failure. That is not left to the callback, which
// would recurse if calls failed at once.
void Sender::RunClosedLoop() {
  while (true) {
    absl::ReleasableMutexLock lock(mutex_);
    while (free_.empty()) freed_.Wait(&mutex_);
    const absl::Duration now = phase_.clock.Elapsed();
    if (!MayStart(now)) return;
    Slot& slot = TakeSlot(now);
    lock.Release();
    Send(slot);
  }
}

// The times at which calls are due do not depend on the replies, so waiting for a slot counts as
// latency.
void Sender::RunOpenLoop() {
  // By default a sleep lasts 50 microseconds too long.
  prctl(PR_SET_TIMERSLACK, 1);
  const absl::Duration give_up = phase_.length + kGrace;
  while (true) {
    const absl::Duration due = phase_.arrivals->Next();
    absl::ReleasableMutexLock lock(mutex_);
    if (!MayStart(due)) return;
    absl::Duration now;
    while ((now = phase_.clock.Elapsed()) < give_up && free_.empty()) {
      freed_.WaitWithTimeout(&mutex_, give_up - now);
    }
    if (now >= give_up) {
      // Leaving out the longest waits would flatter the percentiles.
      tally_.latencies.Add(give_up - due);
      ++tally_.unsent;
      ++started_;
      continue;
    }
    Slot& slot = TakeSlot(due);
    lock.Release();
    Send(slot);
  }
}

bool Sender::MayStart(absl::Duration due) const {
  return due < phase_.length && started_ < phase_.calls;
}

Sender::Slot& Sender::TakeSlot(absl::Duration due) {
  Slot& slot = *free_.back();
  free_.pop_back();
  Assign(slot, due);
  return slot;
}

void Sender::Assign(Slot& slot, absl::Duration due) {
  const int64_t problems = std::ssize(exchanges_);
  slot.due = due;
  slot.exchange = started_ % problems;
  // One problem later in each round, so that all of them get their turn.
  slot.verify = verify_every_ > 0 && (started_ / problems + slot.exchange) % verify_every_ == 0;
  ++started_;
}

void Sender::Free(Slot& slot) {
  free_.push_back(&slot);
  freed_.Signal();
}

void Sender::Send(Slot& slot) {
  if (slot.verify) caller_.Spoil(slot.index);
  if (phase_.arrivals) absl::SleepFor(slot.due - phase_.clock.Elapsed());
  slot.sent = phase_.clock.Elapsed();
  if (!phase_.arrivals) slot.due = slot.sent;
  caller_.Send(slot.index, slot.exchange, [this, &slot](const auto& reply) {
    if (!reply.ok()) return OnFailure(slot, reply.status());
    OnReply(slot, reply->stats, slot.verify ? std::optional(MainOutput(*reply)) : std::nullopt);
  });
}

void Sender::OnFailure(Slot& slot, const absl::Status& status) {
  const absl::MutexLock lock(mutex_);
  tally_.AddError(status);
  slot.unreliable = true;
  Free(slot);
}

void Sender::OnReply(Slot& slot, const CallStats& stats, std::optional<Tensor> output) {
  const absl::Duration now = phase_.clock.Elapsed();
  const Storage storage = output && output->place ? output->place->storage() : Storage::kInline;
  const bool readable =
      storage == Storage::kInline || (storage == Storage::kShared && !slot.unreliable);
  const bool wrong = output && readable && !Verify(slot.exchange, *output);

  absl::ReleasableMutexLock lock(mutex_);
  if (storage == Storage::kResident) resident_result_ = {slot.exchange, *std::move(output)};
  if (!wrong) {
    tally_.AddReply(now - slot.due, stats);
    if (now > phase_.length) ++tally_.late;
    tally_.send_delay += slot.sent - slot.due;
  }
  if (phase_.arrivals || !MayStart(now)) return Free(slot);
  Assign(slot, now);
  lock.Release();
  Send(slot);
}

bool Sender::Verify(size_t exchange, const Tensor& output) {
  const Tensor& known = exchanges_[exchange]->output;
  const bool same =
      output.type == known.type && output.shape == known.shape && output.bytes == known.bytes;
  const absl::Status status =
      same ? absl::OkStatus() : CheckOutput(exchanges_[exchange]->problem, output);
  const absl::MutexLock lock(mutex_);
  ++tally_.verified;
  if (!status.ok()) tally_.AddError(status);
  if (status.ok() && !same) ++tally_.differing;
  return status.ok();
}

void Sender::AddProgress(int64_t& replies, int64_t& errors) {
  const absl::MutexLock lock(mutex_);
  replies += tally_.replies;
  errors += tally_.failed + tally_.wrong;
}

Tally Sender::TakeTally() {
  absl::ReleasableMutexLock first_lock(mutex_);
  const std::optional<Kept> kept = std::exchange(resident_result_, std::nullopt);
  first_lock.Release();
  absl::Status fetch;
  if (kept) {
    const absl::StatusOr<Tensor> output = caller_.WithBytes(kept->output);
    if (output.ok()) Verify(kept->exchange, *output);
    fetch = output.status();
  }
  const absl::MutexLock lock(mutex_);
  if (!fetch.ok()) tally_.AddError(fetch);
  return std::exchange(tally_, Tally());
}

}  // namespace gridsnip::load

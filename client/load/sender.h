// One client's part of a run.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "gridsnip/client/load/arrivals.h"
#include "gridsnip/client/load/caller.h"
#include "gridsnip/client/load/exchange.h"
#include "gridsnip/client/load/tally.h"

namespace gridsnip::load {

class Stopwatch {
 public:
  [[nodiscard]] absl::Duration Elapsed() const {
    return absl::FromChrono(std::chrono::steady_clock::now() - start_);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A warm-up, or the timed part of a run.
struct Phase {
  Stopwatch clock;
  // No call is due after this time, or after this many.
  absl::Duration length;
  int64_t calls = 0;
  // Unset for a closed loop.
  std::optional<Arrivals> arrivals;
};

// In a closed loop each reply's callback sends the next request, so no thread is woken.
class Sender {
 public:
  // `caller` has the problems of `exchanges`, and `slots` slots.
  Sender(Caller caller, std::vector<const Exchange*> exchanges, int slots, int verify_every);

  // Blocks until the phase is over and all its calls have ended.
  void Run(Phase phase);

  // May be called while it runs.
  void AddProgress(int64_t& replies, int64_t& errors);

  // After `Run`. Checks a resident result only now, as fetching it would have added to the load.
  Tally TakeTally();

 private:
  struct Slot {
    int index = 0;
    size_t exchange = 0;
    absl::Duration due;
    absl::Duration sent;
    bool verify = false;
    // After a failed call the server may still write to its shared result.
    bool unreliable = false;
  };
  struct Kept {
    size_t exchange;
    Tensor output;
  };

  void RunClosedLoop();
  void RunOpenLoop();
  bool MayStart(absl::Duration due) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Slot& TakeSlot(absl::Duration due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Assign(Slot& slot, absl::Duration due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Free(Slot& slot) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Send(Slot& slot) ABSL_LOCKS_EXCLUDED(mutex_);
  void OnFailure(Slot& slot, const absl::Status& status);
  // `output` is set if the reply is to be verified.
  void OnReply(Slot& slot, const CallStats& stats, std::optional<Tensor> output);
  // Counts the result.
  bool Verify(size_t exchange, const Tensor& output) ABSL_LOCKS_EXCLUDED(mutex_);

  const Caller caller_;
  const std::vector<const Exchange*> exchanges_;
  const int verify_every_;
  // A slot belongs to its call while that is in flight.
  std::vector<Slot> slots_;
  Phase phase_;

  absl::Mutex mutex_;
  absl::CondVar freed_;
  std::vector<Slot*> free_ ABSL_GUARDED_BY(mutex_);
  int64_t started_ ABSL_GUARDED_BY(mutex_) = 0;
  Tally tally_ ABSL_GUARDED_BY(mutex_);
  std::optional<Kept> resident_result_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::load

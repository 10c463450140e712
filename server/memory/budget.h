#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"

namespace gridsnip::server {

class Budget;

// A part of a Budget, given back on destruction. It keeps its budget alive.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept;
  Reservation& operator=(Reservation other) noexcept;
  ~Reservation() { ShrinkTo(0); }

  // False, with nothing changed, when the budget has no room.
  [[nodiscard]] bool TryGrowTo(int64_t amount);
  void ShrinkTo(int64_t amount);

  [[nodiscard]] int64_t amount() const { return amount_; }

 private:
  friend class Budget;
  Reservation(std::shared_ptr<Budget> budget, int64_t amount);

  std::shared_ptr<Budget> budget_;
  int64_t amount_ = 0;
};

// A fixed amount of something, such as bytes. Thread-safe, and never blocks. Must be owned by a
// shared_ptr.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  // Gets nothing when the wait was cancelled.
  using Granted = absl::AnyInvocable<void(std::optional<Reservation>) &&>;

  explicit Budget(int64_t capacity) : capacity_(capacity) {}

  std::optional<Reservation> TryReserve(int64_t amount);

  // Waiters are served in order, at once or on the thread that gives something back. `amount` is at
  // most the capacity. To rule out deadlock, a waiter holds no other part of this budget.
  // `cancelled` lives until `granted` is called.
  void Wait(int64_t amount, const std::atomic<bool>& cancelled, Granted granted);
  // Call after setting a waiter's `cancelled`.
  void DropCancelled();

  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t in_use() const { return in_use_; }

 private:
  friend class Reservation;
  struct Waiter {
    int64_t amount;
    const std::atomic<bool>* cancelled;
    Granted granted;
  };

  bool TryTake(int64_t amount);
  // Then serves the waiters that fit.
  void GiveBack(int64_t amount);

  const int64_t capacity_;
  std::atomic<int64_t> in_use_ = 0;
  // Lets `GiveBack` do without the lock. Set under it, before a waiter first looks for room.
  std::atomic<bool> has_waiters_ = false;
  absl::Mutex mutex_;
  std::deque<Waiter> waiters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::server

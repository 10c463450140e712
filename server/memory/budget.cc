#include "gridsnip/server/memory/budget.h"

#include <utility>
#include <vector>

namespace gridsnip::server {

Reservation::Reservation(std::shared_ptr<Budget> budget, int64_t amount)
    : budget_(std::move(budget)), amount_(amount) {}

Reservation::Reservation(Reservation&& other) noexcept
    : budget_(std::move(other.budget_)), amount_(std::exchange(other.amount_, 0)) {}

Reservation& Reservation::operator=(Reservation other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(amount_, other.amount_);
  return *this;
}

bool Reservation::TryGrowTo(int64_t amount) {
  if (amount <= amount_) return true;
  if (!budget_->TryTake(amount - amount_)) return false;
  amount_ = amount;
  return true;
}

void Reservation::ShrinkTo(int64_t amount) {
  if (amount < amount_) budget_->GiveBack(std::exchange(amount_, amount) - amount);
}

std::optional<Reservation> Budget::TryReserve(int64_t amount) {
  if (!TryTake(amount)) return std::nullopt;
  return Reservation(shared_from_this(), amount);
}

void Budget::Wait(int64_t amount, const std::atomic<bool>& cancelled, Granted granted) {
  // Once the waiter is listed, another thread may end its call and with it the server.
  const std::shared_ptr<Budget> self = shared_from_this();
  {
    absl::MutexLock lock(mutex_);
    if (!cancelled) waiters_.push_back({amount, &cancelled, std::exchange(granted, nullptr)});
    has_waiters_ = true;
  }
  if (granted) return std::move(granted)(std::nullopt);
  GiveBack(0);
}

void Budget::DropCancelled() {
  std::vector<Granted> dropped;
  {
    absl::MutexLock lock(mutex_);
    for (Waiter& waiter : waiters_) {
      if (*waiter.cancelled) dropped.push_back(std::exchange(waiter.granted, nullptr));
    }
    std::erase_if(waiters_, [](const Waiter& waiter) { return !waiter.granted; });
  }
  // Those who stood behind them may fit.
  GiveBack(0);
  for (Granted& granted : dropped) std::move(granted)(std::nullopt);
}

bool Budget::TryTake(int64_t amount) {
  int64_t seen = in_use_;
  do {
    if (amount > capacity_ - seen) return false;
  } while (!in_use_.compare_exchange_weak(seen, seen + amount));
  return true;
}

void Budget::GiveBack(int64_t amount) {
  in_use_ -= amount;
  if (!has_waiters_) return;
  std::vector<Waiter> served;
  {
    absl::MutexLock lock(mutex_);
    while (!waiters_.empty() && TryTake(waiters_.front().amount)) {
      served.push_back(std::move(waiters_.front()));
      waiters_.pop_front();
    }
    has_waiters_ = !waiters_.empty();
  }
  for (Waiter& waiter : served) {
    std::move(waiter.granted)(Reservation(shared_from_this(), waiter.amount));
  }
}

}  // namespace gridsnip::server

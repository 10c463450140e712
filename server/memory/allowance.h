#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "gridsnip/server/memory/budget.h"

namespace gridsnip::server {

// A part of an Allowance, given back on destruction. It may outlive that.
class Claim {
 public:
  Claim() = default;

  // False, with nothing changed, when the share or the budget has no room.
  [[nodiscard]] bool TryGrowTo(int64_t amount);
  void ShrinkTo(int64_t amount);

  [[nodiscard]] int64_t amount() const { return whole_.amount(); }

 private:
  friend class Allowance;
  Claim(Reservation share, Reservation whole, int64_t most_charged)
      : share_(std::move(share)), whole_(std::move(whole)), most_charged_(most_charged) {}

  Reservation share_;
  Reservation whole_;
  int64_t most_charged_ = 0;
};

// One user's access to a budget, of which it may hold only a share. Thread-safe, and never blocks.
class Allowance {
 public:
  // Gets nothing when the wait was cancelled.
  using Granted = absl::AnyInvocable<void(std::optional<Claim>) &&>;

  // No claim counts against `share` for more than `most_charged`, so a single one can be larger.
  Allowance(std::shared_ptr<Budget> whole, int64_t share, int64_t most_charged)
      : share_(std::make_shared<Budget>(share)),
        whole_(std::move(whole)),
        most_charged_(most_charged) {}

  std::optional<Claim> TryClaim(int64_t amount);
  // As those of Budget. A user who waits for its own share holds up no other.
  void Wait(int64_t amount, const std::atomic<bool>& cancelled, Granted granted);
  void DropCancelled();

  [[nodiscard]] int64_t Charge(int64_t amount) const { return std::min(amount, most_charged_); }
  [[nodiscard]] int64_t charged() const { return share_->in_use(); }

 private:
  const std::shared_ptr<Budget> share_;
  const std::shared_ptr<Budget> whole_;
  const int64_t most_charged_;
};

}  // namespace gridsnip::server

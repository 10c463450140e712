#include "gridsnip/server/memory/allowance.h"

namespace gridsnip::server {

bool Claim::TryGrowTo(int64_t amount) {
  const int64_t charged = share_.amount();
  if (!share_.TryGrowTo(std::min(amount, most_charged_))) return false;
  if (whole_.TryGrowTo(amount)) return true;
  share_.ShrinkTo(charged);
  return false;
}

void Claim::ShrinkTo(int64_t amount) {
  whole_.ShrinkTo(amount);
  share_.ShrinkTo(amount);
}

std::optional<Claim> Allowance::TryClaim(int64_t amount) {
  std::optional<Reservation> share = share_->TryReserve(Charge(amount));
  if (!share) return std::nullopt;
  std::optional<Reservation> whole = whole_->TryReserve(amount);
  if (!whole) return std::nullopt;
  return Claim(*std::move(share), *std::move(whole), most_charged_);
}

void Allowance::Wait(int64_t amount, const std::atomic<bool>& cancelled, Granted granted) {
  auto with_share = [amount, &cancelled, granted = std::move(granted), budget = whole_,
                     most = most_charged_](std::optional<Reservation> share) mutable {
    if (!share) return std::move(granted)(std::nullopt);
    budget->Wait(amount, cancelled,
                 [most, granted = std::move(granted),
                  share = *std::move(share)](std::optional<Reservation> whole) mutable {
                   if (!whole) return std::move(granted)(std::nullopt);
                   std::move(granted)(Claim(std::move(share), *std::move(whole), most));
                 });
  };
  share_->Wait(Charge(amount), cancelled, std::move(with_share));
}

void Allowance::DropCancelled() {
  share_->DropCancelled();
  whole_->DropCancelled();
}

}  // namespace gridsnip::server

// The traffic of a soak.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/load/exchange.h"

namespace gridsnip::soak {

// The server, and problems of every operation that it has solved rightly.
struct Target {
  std::string tcp_address;
  std::string unix_address;
  std::vector<load::Exchange> exchanges;
};

struct Counts {
  std::atomic<int64_t> checked = 0;
  std::atomic<int64_t> expired = 0;
  std::atomic<int64_t> cancelled = 0;
  std::atomic<int64_t> cut = 0;
  std::atomic<int64_t> refused = 0;
};

// One client's stay: a few problems, and one way for them to travel.
class Session {
 public:
  static absl::StatusOr<Session> Open(const Target& target, Counts& counts, uint64_t seed);

  // Sends all its problems at once, causes one kind of trouble meanwhile, and checks the replies.
  absl::Status Step();

 private:
  using Pending = std::vector<std::future<absl::StatusOr<Tensor>>>;

  Session(const Target& target, Counts& counts, load::Random random, load::Route route,
          std::vector<const load::Exchange*> exchanges, load::Caller caller);

  absl::Status CauseTrouble();
  absl::Status Hurry();
  void Cancel();
  absl::Status Disconnect();

  Pending SendAll(const load::Caller& caller, int first_slot) const;
  absl::Status Check(const load::Caller& caller, const load::Exchange& exchange,
                     const absl::StatusOr<Tensor>& output) const;

  const Target& target_;
  Counts& counts_;
  load::Random random_;
  load::Route route_;
  std::vector<const load::Exchange*> exchanges_;
  load::Caller caller_;
  // For bad requests.
  Client careless_;
};

}  // namespace gridsnip::soak

#pragma once

#include <cstdint>
#include <typeinfo>
#include <vector>

#include "gridsnip/server/engine/job.h"
#include "gridsnip/server/operations/results.h"
#include "gridsnip/server/operations/staging.h"

namespace gridsnip::server {

// A job as a request makes it: checked and sized, with nothing large allocated yet. To be served,
// a subclass also has
//
//   absl::Status Plan(Request request, const ServerLimits& limits);
//   Reply MakeReply(Results& results) const;
//
// and a line in rpc/methods.cc. proto/request_tensors.h lists its request's tensors.
class Operation : public Job {
 public:
  // Whether a small message is soon planned. A subclass for which it may not be hides this.
  static constexpr bool kPlansQuickly = true;

  Staging& staging() { return staging_; }
  [[nodiscard]] const Staging& staging() const { return staging_; }
  // The host memory that it takes apart from its buffers.
  [[nodiscard]] virtual int64_t BookkeepingBytes() const = 0;
  [[nodiscard]] virtual Results::Needs ResultNeeds() const { return {}; }
  // A subclass whose requests need different kernels overrides this.
  [[nodiscard]] bool SharesLaunchWith(const Job& other) const override {
    return typeid(other) == typeid(*this);
  }

 private:
  Staging staging_;
};

// The kernel's task for each job of a batch, all of which are a `Served`.
template <typename Served>
auto TasksOf(absl::Span<const JobMemory> batch) {
  std::vector<decltype(Served().Task({}))> tasks;
  tasks.reserve(batch.size());
  for (const JobMemory& one : batch) {
    tasks.push_back(static_cast<const Served*>(one.job)->Task(one));
  }
  return tasks;
}

}  // namespace gridsnip::server

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gridsnip/kernels/cpu/parallel_for.h"

namespace gridsnip::cpu {

// The pieces of several tasks, as one parallel loop.
class Pieces {
 public:
  using Body = absl::FunctionRef<void(size_t task, int64_t begin, int64_t end)>;

  // For the next task, whose pieces take very roughly `nanoseconds` in all.
  void Add(int64_t pieces, int64_t nanoseconds) {
    starts_.push_back(starts_.back() + pieces);
    nanoseconds_ += static_cast<double>(nanoseconds);
  }

  // Calls `body` on ranges that cover each task's pieces, which are numbered from 0.
  void Run(ParallelFor parallel_for, Body body) const {
    const auto run = [&](int64_t begin, int64_t end) {
      size_t task = std::ranges::upper_bound(starts_, begin) - starts_.begin() - 1;
      for (; begin < end; ++task) {
        const int64_t stop = std::min(end, starts_[task + 1]);
        if (stop > begin) body(task, begin - starts_[task], stop - starts_[task]);
        begin = stop;
      }
    };
    if (starts_.back() < 2 || nanoseconds_ < kWakingNanoseconds) return run(0, starts_.back());
    parallel_for(starts_.back(), run);
  }

 private:
  // Less work than this is done sooner than other threads can be woken.
  static constexpr double kWakingNanoseconds = 30'000;

  std::vector<int64_t> starts_ = {0};
  double nanoseconds_ = 0;
};

}  // namespace gridsnip::cpu

// Decides which requests share a launch. It has no threads and no clock, and is not thread-safe.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/time/time.h"

namespace gridsnip::server {

// Tasks that take turns with those of other flows. Only the queue touches it.
struct Flow {
  int64_t next_rank = 0;
};

class Task {
 public:
  virtual ~Task() = default;
  [[nodiscard]] virtual bool SharesLaunchWith(const Task& other) const = 0;

  [[nodiscard]] bool Abandoned(absl::Time now) const { return cancelled || now >= deadline; }

  // Bytes moved plus samples taken, or the like.
  int64_t cost = 0;
  absl::Time deadline = absl::InfiniteFuture();
  // May be set from any thread.
  std::atomic<bool> cancelled = false;
  // Null for a task that is a flow of its own.
  Flow* flow = nullptr;

 private:
  friend class BatchQueue;
  int64_t rank_ = 0;
};

struct BatchPolicy {
  // How many batches run at once. At least 2, since one lane is kept free of huge tasks.
  int lanes = 2;
  // A task that costs more is huge, and runs alone.
  int64_t max_cost = 0;
  // A batch that costs less is brief. Overlapping it would gain little, so nothing else starts
  // until it ends, and what arrives meanwhile shares a launch.
  int64_t brief_cost = 0;
  // Nothing is held back for a batch that has this many, as no later one could have more.
  size_t max_tasks = SIZE_MAX;
};

struct Batch {
  std::vector<Task*> tasks;
  int64_t cost = 0;
  // Expired or cancelled. They have left the queue and are not to be run.
  std::vector<Task*> abandoned;
};

class BatchQueue {
 public:
  explicit BatchQueue(BatchPolicy policy) : policy_(policy) {}

  // `task` lives until `Take` has returned it. It stands behind its own flow, but passes what other
  // flows have waiting beyond an equal cost.
  void Push(Task& task);

  [[nodiscard]] size_t size() const { return waiting_.size(); }

  // Whether a free lane should call `Take`.
  [[nodiscard]] bool Ready() const;

  // The first task that may start, and those after it that can share its launch. It never waits
  // for more. Call only when `Ready`, and `Finish` each batch.
  Batch Take(absl::Time now);
  void Finish(const Batch& batch) { CountRunning(batch, -1); }

 private:
  [[nodiscard]] bool MayStart(const Task& task) const;
  void CountRunning(const Batch& batch, int change);

  const BatchPolicy policy_;
  std::vector<Task*> waiting_;
  // The highest that has started. A flow's ranks advance by its tasks' costs.
  int64_t rank_ = 0;
  int huge_running_ = 0;
  int brief_running_ = 0;
};

}  // namespace gridsnip::server

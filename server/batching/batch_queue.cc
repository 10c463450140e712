#include "gridsnip/server/batching/batch_queue.h"

#include <algorithm>

namespace gridsnip::server {

void BatchQueue::Push(Task& task) {
  task.rank_ = rank_;
  if (task.flow != nullptr) {
    task.rank_ = std::max(rank_, task.flow->next_rank);
    task.flow->next_rank = task.rank_ + task.cost;
  }
  waiting_.insert(std::ranges::upper_bound(waiting_, task.rank_, {}, &Task::rank_), &task);
}

bool BatchQueue::Ready() const {
  return brief_running_ == 0 &&
         std::ranges::any_of(waiting_, [&](const Task* task) { return MayStart(*task); });
}

Batch BatchQueue::Take(absl::Time now) {
  Batch batch;
  const auto joins = [&](const Task& task) {
    if (batch.tasks.empty()) return MayStart(task);
    return batch.tasks.size() < policy_.max_tasks && task.cost <= policy_.max_cost - batch.cost &&
           task.SharesLaunchWith(*batch.tasks[0]);
  };
  size_t kept = 0;
  for (Task* task : waiting_) {
    if (task->Abandoned(now)) {
      batch.abandoned.push_back(task);
    } else if (joins(*task)) {
      batch.tasks.push_back(task);
      batch.cost += task->cost;
      rank_ = std::max(rank_, task->rank_);
    } else {
      waiting_[kept++] = task;
    }
  }
  waiting_.resize(kept);
  CountRunning(batch, 1);
  return batch;
}

bool BatchQueue::MayStart(const Task& task) const {
  return task.cost <= policy_.max_cost || huge_running_ < policy_.lanes - 1;
}

void BatchQueue::CountRunning(const Batch& batch, int change) {
  if (batch.cost > policy_.max_cost) huge_running_ += change;
  if (batch.cost < policy_.brief_cost && batch.tasks.size() < policy_.max_tasks) {
    brief_running_ += change;
  }
}

}  // namespace gridsnip::server

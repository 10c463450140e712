#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "gridsnip/server/batching/batch_queue.h"
#include "gridsnip/server/engine/device.h"
#include "gridsnip/server/engine/job.h"
#include "gridsnip/server/memory/buffer_pool.h"

namespace gridsnip::server {

struct JobResult {
  Block output;
  int64_t batch_size = 0;
  absl::Time started;
  absl::Time ended;
};

// A job on its way through the engine.
class Submission : public Task {
 public:
  // Called exactly once, by the engine, which then touches this object no more. The status of a job
  // that was abandoned, and so not run, is DEADLINE_EXCEEDED or CANCELLED.
  virtual void OnResult(absl::StatusOr<JobResult> result) = 0;

  [[nodiscard]] bool SharesLaunchWith(const Task& other) const final;

 private:
  friend class Engine;
  JobBlocks blocks_;
};

// Runs batches of jobs on one device, with a thread for each of its lanes. Thread-safe.
class Engine {
 public:
  struct Counters {
    int64_t launches = 0;
    int64_t launched_jobs = 0;
    int64_t largest_batch = 0;
    int64_t queued = 0;
    // Batches.
    int64_t running = 0;
    // Of 1 job, 2, up to 4, up to 8 and so on. The last has all larger ones.
    std::array<int64_t, 14> launches_by_size{};
  };

  // `on_fatal` is called once if the device is lost. Jobs then fail with UNAVAILABLE.
  Engine(std::unique_ptr<Device> device, size_t max_batch,
         std::function<void(const absl::Status&)> on_fatal);
  // Every submission must have had its result.
  ~Engine();

  // `submission` and the job live until the result comes. An output that is left out is taken from
  // the host pool. An idle device runs a tiny job on this thread, so the result may come at once.
  void Submit(Submission& submission, JobBlocks blocks);

  // What a caller is told about a failure of the device or of its memory.
  absl::Status Diagnose(const absl::Status& failure);
  // These two call `on_fatal`, the first only if the device is lost.
  void CheckDevice();
  void GiveUp(const absl::Status& why);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] Counters counters() const;

 private:
  struct Started {
    int lane = 0;
    Batch batch;
  };

  struct Attempt {
    Submission* submission = nullptr;
    absl::Status status;
    int64_t batch_size = 0;
  };

  void RunBatches();
  [[nodiscard]] bool CanStart() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Started Start() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Run(const Started& work);
  // Runs those that get their memory, and gives their number.
  int64_t Launch(int lane, absl::Span<Attempt> attempts);
  absl::Status TakeBuffers(JobBlocks& blocks);
  void CountLaunch(int64_t jobs) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeThreadIfReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::unique_ptr<Device> device_;
  const std::function<void(const absl::Status&)> on_fatal_;
  std::atomic<bool> lost_ = false;

  mutable absl::Mutex mutex_;
  absl::CondVar ready_;
  BatchQueue queue_ ABSL_GUARDED_BY(mutex_);
  std::vector<int> free_lanes_ ABSL_GUARDED_BY(mutex_);
  Counters counters_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

// What a caller is told when its task is abandoned.
absl::Status AbandonedStatus(const Task& task);

}  // namespace gridsnip::server

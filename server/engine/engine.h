#pragma once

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
  Buffer output;
  int64_t batch_size = 0;
  absl::Time started;
  absl::Time ended;
};

// A job on its way through the engine.
class Submission : public Task {
 public:
  // Called exactly once, on a thread of the engine, which then touches this object no more. The
  // status of a job that was abandoned, and so not run, is DEADLINE_EXCEEDED or CANCELLED.
  virtual void OnResult(absl::StatusOr<JobResult> result) = 0;

  [[nodiscard]] bool SharesLaunchWith(const Task& other) const final;

 private:
  friend class Engine;
  const Job* job_ = nullptr;
  Buffer input_;
  Buffer output_;
  Buffer scratch_;
};

// Runs batches of jobs on one device, with a thread for each of its lanes. Thread-safe.
class Engine {
 public:
  struct Counters {
    int64_t launches = 0;
    int64_t launched_jobs = 0;
    int64_t largest_batch = 0;
    int64_t queued = 0;
  };

  // `on_fatal` is called once if the device is lost. Jobs then fail with UNAVAILABLE.
  Engine(std::unique_ptr<Device> device, std::function<void(const absl::Status&)> on_fatal);
  // Every submission must have had its result.
  ~Engine();

  // Memory in which to stage a job's input.
  absl::StatusOr<Buffer> TakeInput(int64_t bytes);
  // `submission` and `job` live until the result comes.
  void Submit(Submission& submission, const Job& job, Buffer input);

  [[nodiscard]] const Device& device() const { return *device_; }
  [[nodiscard]] Counters counters() const;

 private:
  void RunLane(int lane);
  void RunBatch(int lane, const Batch& batch);
  absl::Status TakeBuffers(Submission& submission);
  // What a caller is told about a failure of the device or of its memory.
  absl::Status Diagnose(const absl::Status& failure);
  void WakeLaneIfReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::unique_ptr<Device> device_;
  const std::function<void(const absl::Status&)> on_fatal_;
  std::atomic<bool> lost_ = false;

  mutable absl::Mutex mutex_;
  absl::CondVar ready_;
  BatchQueue queue_ ABSL_GUARDED_BY(mutex_);
  Counters counters_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> lanes_;
};

// What a caller is told when its task is abandoned.
absl::Status AbandonedStatus(const Task& task);

}  // namespace gridsnip::server

#include "gridsnip/server/engine/engine.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::server {
namespace {

// What a job costs however small it is. It also bounds the number of jobs in a batch.
constexpr int64_t kJobCost = 16 << 10;

}  // namespace

absl::Status AbandonedStatus(const Task& task) {
  return absl::Now() >= task.deadline
             ? absl::DeadlineExceededError("the deadline passed before the request was run")
             : absl::CancelledError("the call was cancelled before the request was run");
}

bool Submission::SharesLaunchWith(const Task& other) const {
  return job_->SharesLaunchWith(*static_cast<const Submission&>(other).job_);
}

Engine::Engine(std::unique_ptr<Device> device, std::function<void(const absl::Status&)> on_fatal)
    : device_(std::move(device)),
      on_fatal_(std::move(on_fatal)),
      queue_(device_->description().policy) {
  for (int lane = 0; lane < device_->description().policy.lanes; ++lane) {
    lanes_.emplace_back([this, lane] { RunLane(lane); });
  }
}

Engine::~Engine() {
  absl::MutexLock lock(mutex_);
  stopping_ = true;
  ready_.SignalAll();
}

absl::StatusOr<Buffer> Engine::TakeInput(int64_t bytes) {
  absl::StatusOr<Buffer> input = device_->description().host_pool->Take(bytes);
  if (!input.ok()) return Diagnose(input.status());
  return input;
}

void Engine::Submit(Submission& submission, const Job& job, Buffer input) {
  const Job::Sizes sizes = job.sizes();
  submission.cost = kJobCost + sizes.input_bytes + sizes.output_bytes +
                    sizes.work / device_->description().work_per_byte;
  submission.job_ = &job;
  submission.input_ = std::move(input);
  absl::MutexLock lock(mutex_);
  queue_.Push(submission);
  WakeLaneIfReady();
}

Engine::Counters Engine::counters() const {
  absl::MutexLock lock(mutex_);
  Counters now = counters_;
  now.queued = queue_.size();
  return now;
}

void Engine::WakeLaneIfReady() {
  if (queue_.Ready()) ready_.Signal();
}

void Engine::RunLane(int lane) {
  while (true) {
    Batch batch;
    {
      absl::MutexLock lock(mutex_);
      while (!queue_.Ready()) {
        if (stopping_) return;
        ready_.Wait(&mutex_);
      }
      batch = queue_.Take(absl::Now());
      WakeLaneIfReady();
    }
    for (Task* task : batch.abandoned) {
      auto& submission = static_cast<Submission&>(*task);
      submission.input_.reset();
      submission.OnResult(AbandonedStatus(submission));
    }
    RunBatch(lane, batch);
  }
}

void Engine::RunBatch(int lane, const Batch& batch) {
  const absl::Time started = absl::Now();
  std::vector<absl::Status> statuses(batch.tasks.size());
  std::vector<JobMemory> launch;
  launch.reserve(batch.tasks.size());
  for (size_t i = 0; i < batch.tasks.size(); ++i) {
    auto& one = static_cast<Submission&>(*batch.tasks[i]);
    if (const absl::Status status = TakeBuffers(one); status.ok()) {
      launch.push_back({one.job_, one.input_.get(), one.output_.get(), one.scratch_.get()});
    } else {
      statuses[i] = Diagnose(status);
    }
  }
  absl::Status launched = launch.empty() ? absl::OkStatus() : device_->Run(lane, launch);
  if (!launched.ok()) launched = Diagnose(launched);
  const absl::Time ended = absl::Now();

  const int64_t batch_size = std::ssize(launch);
  {
    // Before the replies, so that another lane has the device while they are sent.
    absl::MutexLock lock(mutex_);
    counters_.launches += batch_size > 0 ? 1 : 0;
    counters_.launched_jobs += batch_size;
    counters_.largest_batch = std::max(counters_.largest_batch, batch_size);
    queue_.Finish(batch);
    WakeLaneIfReady();
  }
  for (size_t i = 0; i < batch.tasks.size(); ++i) {
    auto& one = static_cast<Submission&>(*batch.tasks[i]);
    one.input_.reset();
    one.scratch_.reset();
    statuses[i].Update(launched);
    if (statuses[i].ok()) {
      one.OnResult(JobResult{std::move(one.output_), batch_size, started, ended});
    } else {
      one.output_.reset();
      one.OnResult(statuses[i]);
    }
  }
}

absl::Status Engine::TakeBuffers(Submission& submission) {
  if (lost_) return absl::UnavailableError("an earlier launch failed");
  const Job::Sizes sizes = submission.job_->sizes();
  const Device::Description& pools = device_->description();
  GRIDSNIP_ASSIGN_OR_RETURN(submission.output_, pools.host_pool->Take(sizes.output_bytes));
  if (const int64_t bytes = device_->ScratchBytes(sizes); bytes > 0) {
    GRIDSNIP_ASSIGN_OR_RETURN(submission.scratch_, pools.scratch_pool->Take(bytes));
  }
  return absl::OkStatus();
}

absl::Status Engine::Diagnose(const absl::Status& failure) {
  LOG_EVERY_N_SEC(WARNING, 1) << "a request failed on the device: " << failure;
  const bool out_of_memory = absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure);
  if (!lost_ && !out_of_memory) {
    const absl::Status health = device_->CheckHealth();
    if (!health.ok() && !lost_.exchange(true)) on_fatal_(health);
  }
  if (!lost_) return failure;
  return absl::UnavailableError(
      absl::StrCat("the server has lost its device and is exiting: ", failure.message()));
}

}  // namespace gridsnip::server

#include "gridsnip/server/engine/engine.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/log/log.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::server {
namespace {

// What a job costs however small it is. It also bounds the number of jobs in a batch.
constexpr int64_t kJobCost = 16 << 10;
// Such a job runs in about the time that it takes to wake a thread.
constexpr int64_t kTinyCost = 64 << 10;

bool IsOutOfMemory(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsResourceExhausted(status);
}

BatchPolicy WithMaxTasks(BatchPolicy policy, size_t max_tasks) {
  policy.max_tasks = max_tasks;
  return policy;
}

}  // namespace

absl::Status AbandonedStatus(const Task& task) {
  return absl::Now() >= task.deadline
             ? absl::DeadlineExceededError("the deadline passed before the request was run")
             : absl::CancelledError("the call was cancelled before the request was run");
}

bool Submission::SharesLaunchWith(const Task& other) const {
  return blocks_.job->SharesLaunchWith(*static_cast<const Submission&>(other).blocks_.job);
}

Engine::Engine(std::unique_ptr<Device> device, size_t max_batch,
               std::function<void(const absl::Status&)> on_fatal)
    : device_(std::move(device)),
      on_fatal_(std::move(on_fatal)),
      queue_(WithMaxTasks(device_->description().policy, max_batch)) {
  absl::MutexLock lock(mutex_);
  for (int lane = 0; lane < device_->description().policy.lanes; ++lane) {
    free_lanes_.push_back(lane);
    threads_.emplace_back([this] { RunBatches(); });
  }
}

Engine::~Engine() {
  absl::MutexLock lock(mutex_);
  // A caller's thread may still be giving its lane back.
  const auto idle = [this] { return free_lanes_.size() == threads_.size(); };
  mutex_.Await(absl::Condition(&idle));
  stopping_ = true;
  ready_.SignalAll();
}

void Engine::Submit(Submission& submission, JobBlocks blocks) {
  const Job::Sizes sizes = blocks.job->sizes();
  submission.cost = kJobCost + sizes.input_bytes + sizes.output_bytes +
                    sizes.work / device_->description().work_per_byte;
  submission.blocks_ = std::move(blocks);
  Started work;
  {
    absl::MutexLock lock(mutex_);
    queue_.Push(submission);
    if (submission.cost > kTinyCost || queue_.size() > 1 || !CanStart()) return WakeThreadIfReady();
    work = Start();
  }
  Run(work);
}

Engine::Counters Engine::counters() const {
  absl::MutexLock lock(mutex_);
  Counters now = counters_;
  now.queued = queue_.size();
  now.running = threads_.size() - free_lanes_.size();
  return now;
}

bool Engine::CanStart() const { return !free_lanes_.empty() && queue_.Ready(); }

void Engine::WakeThreadIfReady() {
  if (CanStart()) ready_.Signal();
}

Engine::Started Engine::Start() {
  Started work{free_lanes_.back(), queue_.Take(absl::Now())};
  free_lanes_.pop_back();
  WakeThreadIfReady();
  return work;
}

void Engine::RunBatches() {
  while (true) {
    Started work;
    {
      absl::MutexLock lock(mutex_);
      while (!CanStart()) {
        if (stopping_) return;
        ready_.Wait(&mutex_);
      }
      work = Start();
    }
    Run(work);
  }
}

void Engine::Run(const Started& work) {
  const Batch& batch = work.batch;
  for (Task* task : batch.abandoned) {
    auto& one = static_cast<Submission&>(*task);
    one.blocks_ = {};
    one.OnResult(AbandonedStatus(one));
  }
  const absl::Time started = absl::Now();
  std::vector<Attempt> attempts;
  attempts.reserve(batch.tasks.size());
  for (Task* task : batch.tasks) attempts.push_back({static_cast<Submission*>(task)});
  const int64_t together = Launch(work.lane, absl::MakeSpan(attempts));
  int64_t alone = 0;
  for (Attempt& attempt : attempts) {
    // What did not fit beside the others may fit alone.
    if (attempts.size() > 1 && IsOutOfMemory(attempt.status)) {
      alone += Launch(work.lane, {&attempt, 1});
    }
  }
  const absl::Time ended = absl::Now();
  {
    // Before the replies, so that another thread has the device while they are sent.
    absl::MutexLock lock(mutex_);
    if (together > 0) CountLaunch(together);
    for (; alone > 0; --alone) CountLaunch(1);
    queue_.Finish(batch);
    free_lanes_.push_back(work.lane);
    WakeThreadIfReady();
  }
  for (Attempt& attempt : attempts) {
    Submission& one = *attempt.submission;
    absl::StatusOr<JobResult> result =
        JobResult{std::move(one.blocks_.output), attempt.batch_size, started, ended};
    if (!attempt.status.ok()) result = std::move(attempt.status);
    one.blocks_ = {};
    one.OnResult(std::move(result));
  }
}

int64_t Engine::Launch(int lane, absl::Span<Attempt> attempts) {
  std::vector<const JobBlocks*> launch;
  launch.reserve(attempts.size());
  for (Attempt& attempt : attempts) {
    JobBlocks& blocks = attempt.submission->blocks_;
    attempt.status = TakeBuffers(blocks);
    if (attempt.status.ok()) {
      launch.push_back(&blocks);
    } else {
      attempt.status = Diagnose(attempt.status);
    }
  }
  absl::Status launched = launch.empty() ? absl::OkStatus() : device_->Run(lane, launch);
  if (!launched.ok()) launched = Diagnose(launched);
  for (Attempt& attempt : attempts) {
    attempt.submission->blocks_.scratch.reset();
    attempt.status.Update(launched);
    attempt.batch_size = std::ssize(launch);
  }
  return launched.ok() ? std::ssize(launch) : 0;
}

absl::Status Engine::TakeBuffers(JobBlocks& blocks) {
  if (lost_) return absl::UnavailableError("an earlier launch failed");
  const Device::Description& pools = device_->description();
  if (blocks.output.data == nullptr) {
    const int64_t bytes = blocks.job->sizes().output_bytes;
    GRIDSNIP_ASSIGN_OR_RETURN(Buffer output, pools.host_pool->Take(bytes));
    blocks.output = Block::Of(std::move(output), bytes);
  }
  if (const int64_t bytes = device_->ScratchBytes(blocks); bytes > 0) {
    GRIDSNIP_ASSIGN_OR_RETURN(blocks.scratch, pools.scratch_pool->Take(bytes));
  }
  return absl::OkStatus();
}

void Engine::CountLaunch(int64_t jobs) {
  ++counters_.launches;
  counters_.launched_jobs += jobs;
  counters_.largest_batch = std::max(counters_.largest_batch, jobs);
  auto& by_size = counters_.launches_by_size;
  ++by_size[std::min<size_t>(std::bit_width<uint64_t>(jobs - 1), by_size.size() - 1)];
}

void Engine::CheckDevice() {
  if (lost_) return;
  if (const absl::Status health = device_->CheckHealth(); !health.ok()) GiveUp(health);
}

void Engine::GiveUp(const absl::Status& why) {
  if (!lost_.exchange(true)) on_fatal_(why);
}

absl::Status Engine::Diagnose(const absl::Status& failure) {
  LOG_EVERY_N_SEC(WARNING, 1) << "a request failed on the device: " << failure.message();
  if (!IsOutOfMemory(failure)) CheckDevice();
  if (!lost_) return failure;
  return absl::UnavailableError(
      absl::StrCat("the server has lost its device and is exiting: ", failure.message()));
}

}  // namespace gridsnip::server

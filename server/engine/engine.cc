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
  std::vector<absl::Status> statuses(batch.tasks.size());
  std::vector<const JobBlocks*> launch;
  launch.reserve(batch.tasks.size());
  for (size_t i = 0; i < batch.tasks.size(); ++i) {
    JobBlocks& blocks = static_cast<Submission&>(*batch.tasks[i]).blocks_;
    if (const absl::Status status = TakeBuffers(blocks); status.ok()) {
      launch.push_back(&blocks);
    } else {
      statuses[i] = Diagnose(status);
    }
  }
  absl::Status launched = launch.empty() ? absl::OkStatus() : device_->Run(work.lane, launch);
  if (!launched.ok()) launched = Diagnose(launched);
  const absl::Time ended = absl::Now();

  const int64_t batch_size = std::ssize(launch);
  {
    // Before the replies, so that another thread has the device while they are sent.
    absl::MutexLock lock(mutex_);
    if (batch_size > 0) CountLaunch(batch_size);
    queue_.Finish(batch);
    free_lanes_.push_back(work.lane);
    WakeThreadIfReady();
  }
  for (size_t i = 0; i < batch.tasks.size(); ++i) {
    auto& one = static_cast<Submission&>(*batch.tasks[i]);
    statuses[i].Update(launched);
    absl::StatusOr<JobResult> result =
        JobResult{std::move(one.blocks_.output), batch_size, started, ended};
    if (!statuses[i].ok()) result = statuses[i];
    one.blocks_ = {};
    one.OnResult(std::move(result));
  }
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
  LOG_EVERY_N_SEC(WARNING, 1) << "a request failed on the device: " << failure;
  const bool out_of_memory = absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure);
  if (!out_of_memory) CheckDevice();
  if (!lost_) return failure;
  return absl::UnavailableError(
      absl::StrCat("the server has lost its device and is exiting: ", failure.message()));
}

}  // namespace gridsnip::server

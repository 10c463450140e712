// The engine's threads, over a device that only does sums. `make test-tsan` checks them for races.
#include "gridsnip/server/engine/engine.h"

#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

#include "gtest/gtest.h"

namespace gridsnip::server {
namespace {

constexpr int kLanes = 3;
constexpr int kCallers = 4;
constexpr int kRounds = 40;
constexpr int kJobsPerRound = 10;
constexpr size_t kMaxBatch = 8;

// Its output is the square of its number.
class SquareJob final : public Job, public Submission {
 public:
  SquareJob(int64_t number, int64_t work) : number_(number), work_(work) {}

  Sizes sizes() const override { return {.output_bytes = sizeof(int64_t), .work = work_}; }
  using Submission::SharesLaunchWith;
  bool SharesLaunchWith(const Job& other) const override {
    return number_ % 2 == static_cast<const SquareJob&>(other).number_ % 2;
  }
  void RunOnCpu(absl::Span<const JobMemory> batch) const override {
    for (const JobMemory& one : batch) {
      EXPECT_TRUE(SharesLaunchWith(*one.job));
      const int64_t square = static_cast<const SquareJob&>(*one.job).Square();
      std::memcpy(one.output, &square, sizeof(square));
    }
  }
  // A second call would throw.
  void OnResult(absl::StatusOr<JobResult> result) override {
    std::promise(std::move(promise_)).set_value(std::move(result));
  }

  [[nodiscard]] int64_t Square() const { return number_ * number_; }
  absl::StatusOr<JobResult> Await() { return future_.get(); }

 private:
  const int64_t number_;
  const int64_t work_;
  std::promise<absl::StatusOr<JobResult>> promise_;
  std::future<absl::StatusOr<JobResult>> future_ = promise_.get_future();
};

class FakeDevice final : public Device {
 public:
  const Description& description() const override { return description_; }
  int64_t ScratchBytes(const JobBlocks& /*blocks*/) const override { return 100; }

  absl::Status Run(int lane, absl::Span<const JobBlocks* const> batch) override {
    std::this_thread::yield();
    EXPECT_LE(batch.size(), kMaxBatch);
    std::vector<JobMemory> launch(batch.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      launch[i].job = batch[i]->job;
      launch[i].output = batch[i]->output.data.get();
    }
    launch[0].job->RunOnCpu(launch);
    jobs_by_lane.at(lane) += std::ssize(batch);
    return CheckHealth();
  }

  absl::Status CheckHealth() override {
    return lost.load(std::memory_order_relaxed) ? absl::InternalError("lost") : absl::OkStatus();
  }

  // Not atomic, since one thread at a time has a lane.
  std::array<int64_t, kLanes> jobs_by_lane{};
  std::atomic<bool> lost = false;

 private:
  const std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>(
      [](int64_t bytes) {
        return BufferPool::Memory(new std::byte[bytes], std::default_delete<std::byte[]>());
      },
      BufferPool::Options{.slab_bytes = 4 * BufferPool::kAlignment});
  const Description description_ = {
      .policy = {.lanes = kLanes, .max_cost = 1 << 20, .brief_cost = 100 << 10},
      .host_pool = pool_,
      .scratch_pool = pool_};
};

class EngineTest : public ::testing::Test {
 protected:
  using Outcomes = std::map<absl::StatusCode, int>;

  // Several threads submit tiny, ordinary and huge jobs, and check each result. `meddle` gets the
  // round and each job that has just been submitted.
  Outcomes Flood(const std::function<void(int, SquareJob&)>& meddle) {
    std::vector<std::future<Outcomes>> callers(kCallers);
    for (int seed = 0; auto& caller : callers) {
      caller = std::async(std::launch::async, &EngineTest::Call, this, seed++, meddle);
    }
    Outcomes all;
    for (auto& caller : callers) {
      for (const auto& [code, count] : caller.get()) all[code] += count;
    }
    return all;
  }

  Outcomes Call(int seed, const std::function<void(int, SquareJob&)>& meddle) {
    constexpr std::array<int64_t, 4> kWork = {0, 0, 100 << 10, 2 << 20};
    std::mt19937 random(seed);
    Outcomes outcomes;
    for (int round = 0; round < kRounds; ++round) {
      std::deque<SquareJob> jobs;
      for (int i = 0; i < kJobsPerRound; ++i) {
        const int64_t number = random() % 1'000'000;
        SquareJob& job = jobs.emplace_back(number, kWork[random() % kWork.size()]);
        engine.Submit(job, {&job});
        meddle(round, job);
      }
      EXPECT_LE(engine.counters().running, kLanes);
      for (SquareJob& job : jobs) {
        const absl::StatusOr<JobResult> result = job.Await();
        ++outcomes[result.status().code()];
        if (!result.ok()) continue;
        int64_t square = 0;
        std::memcpy(&square, result->output.data.get(), sizeof(square));
        EXPECT_EQ(square, job.Square());
      }
    }
    return outcomes;
  }

  [[nodiscard]] int64_t JobsRun() const {
    return std::reduce(device->jobs_by_lane.begin(), device->jobs_by_lane.end());
  }

  static constexpr int kJobs = kCallers * kRounds * kJobsPerRound;
  std::atomic<int> fatal_errors = 0;
  FakeDevice* device = new FakeDevice;
  Engine engine{std::unique_ptr<Device>(device), kMaxBatch,
                [this](const absl::Status&) { ++fatal_errors; }};
};

TEST_F(EngineTest, EachJobRunsOnceAndGetsItsOwnResult) {
  EXPECT_EQ(Flood([](int, SquareJob&) {}), (Outcomes{{absl::StatusCode::kOk, kJobs}}));
  EXPECT_EQ(JobsRun(), kJobs);
  EXPECT_EQ(engine.counters().launched_jobs, kJobs);
}

TEST_F(EngineTest, AJobThatIsCancelledMeanwhileEitherRunsOrIsTold) {
  Outcomes outcomes = Flood([](int round, SquareJob& job) { job.cancelled = round % 2 == 0; });
  EXPECT_GE(outcomes[absl::StatusCode::kOk], kJobs / 2);
  EXPECT_EQ(outcomes[absl::StatusCode::kOk], JobsRun());
  EXPECT_EQ(outcomes[absl::StatusCode::kCancelled], kJobs - JobsRun());
}

TEST_F(EngineTest, ADeviceLostUnderLoadIsReportedOnceAndEveryJobIsAnswered) {
  Outcomes outcomes = Flood([this](int round, SquareJob&) {
    if (round == kRounds / 2) device->lost = true;
  });
  EXPECT_GE(outcomes[absl::StatusCode::kUnavailable], kCallers * (kRounds / 2 - 1) * kJobsPerRound);
  EXPECT_EQ(outcomes[absl::StatusCode::kOk] + outcomes[absl::StatusCode::kUnavailable], kJobs);
  EXPECT_EQ(fatal_errors, 1);
}

}  // namespace
}  // namespace gridsnip::server

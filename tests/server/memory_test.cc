#include <algorithm>
#include <atomic>
#include <future>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "gridsnip/server/memory/allowance.h"
#include "gridsnip/server/memory/budget.h"
#include "gridsnip/server/memory/buffer_pool.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::server {
namespace {

struct Waiter {
  Waiter(Budget& budget, int64_t amount, bool already_cancelled = false)
      : cancelled(already_cancelled) {
    budget.Wait(amount, cancelled, [this](std::optional<Reservation> result) {
      ++answers;
      granted = std::move(result);
    });
  }
  std::atomic<bool> cancelled;
  int answers = 0;
  std::optional<Reservation> granted;
};

TEST(BudgetTest, ReservationsGrowShrinkAndComeBack) {
  const auto budget = std::make_shared<Budget>(100);
  std::optional<Reservation> held = budget->TryReserve(60);
  EXPECT_FALSE(budget->TryReserve(41));
  EXPECT_FALSE(held->TryGrowTo(101));
  EXPECT_EQ(budget->in_use(), 60);
  EXPECT_TRUE(held->TryGrowTo(100));
  held->ShrinkTo(30);
  Reservation moved = *std::move(held);
  held.reset();
  EXPECT_EQ(budget->in_use(), 30);
  moved = {};
  EXPECT_EQ(budget->in_use(), 0);
}

TEST(AllowanceTest, AUserGetsItsShareOrOneLargerClaim) {
  const auto budget = std::make_shared<Budget>(100);
  Allowance greedy(budget, /*share=*/50, /*most_charged=*/40);
  Allowance other(budget, 50, 40);
  std::optional<Claim> first = greedy.TryClaim(30);
  EXPECT_FALSE(greedy.TryClaim(21));
  EXPECT_TRUE(greedy.TryClaim(20));
  EXPECT_TRUE(first->TryGrowTo(80));
  EXPECT_EQ(greedy.charged(), 40);
  std::optional<Claim> second = other.TryClaim(10);
  EXPECT_FALSE(second->TryGrowTo(21));
  EXPECT_FALSE(other.TryClaim(11));
  EXPECT_EQ(other.charged(), 10);
  first.reset();
  second->ShrinkTo(4);
  EXPECT_EQ(greedy.charged() + other.charged(), 4);
  EXPECT_EQ(budget->in_use(), 4);
}

TEST(AllowanceTest, WaitingForOnesOwnShareHoldsUpNobodyElse) {
  const auto budget = std::make_shared<Budget>(100);
  Allowance greedy(budget, 50, 40);
  Allowance other(budget, 50, 40);
  std::atomic<bool> cancelled = false;
  std::vector<int64_t> granted;
  const auto note = [&](std::optional<Claim> claim) {
    granted.push_back(claim ? claim->amount() : 0);
  };
  std::optional<Claim> held = greedy.TryClaim(40);
  greedy.Wait(20, cancelled, note);
  other.Wait(30, cancelled, note);
  held.reset();
  EXPECT_THAT(granted, ::testing::ElementsAre(30, 20));

  held = other.TryClaim(95);
  greedy.Wait(20, cancelled, note);
  cancelled = true;
  greedy.DropCancelled();
  EXPECT_THAT(granted, ::testing::ElementsAre(30, 20, 0));
  EXPECT_EQ(greedy.charged(), 0);
}

TEST(BudgetTest, WaitersAreServedInOrder) {
  const auto budget = std::make_shared<Budget>(100);
  Waiter first(*budget, 90);
  Waiter large(*budget, 50);
  Waiter small(*budget, 10);
  ASSERT_TRUE(first.granted);
  EXPECT_EQ(large.answers + small.answers, 0);
  first.granted->ShrinkTo(50);
  EXPECT_TRUE(large.granted);
  EXPECT_EQ(small.answers, 0);
  first.granted.reset();
  EXPECT_TRUE(small.granted);
  EXPECT_EQ(budget->in_use(), 60);
}

TEST(BudgetTest, ACancelledWaiterGetsNothingAndMakesWay) {
  const auto budget = std::make_shared<Budget>(100);
  const std::optional<Reservation> held = budget->TryReserve(90);
  Waiter large(*budget, 50);
  const Waiter small(*budget, 10);
  const Waiter late(*budget, 50, /*already_cancelled=*/true);
  large.cancelled = true;
  budget->DropCancelled();
  EXPECT_EQ(large.answers, 1);
  EXPECT_EQ(late.answers, 1);
  EXPECT_FALSE(large.granted || late.granted);
  EXPECT_TRUE(small.granted);
}

TEST(BudgetTest, ConcurrentWaitersAreAllAnsweredAndNeverExceedIt) {
  const auto budget = std::make_shared<Budget>(100);
  // No two of the amounts fit, so the budget is all that guards this.
  int served = 0;
  const auto use = [&] {
    for (int i = 0; i < 300; ++i) {
      std::atomic<bool> cancelled = false;
      std::promise<std::optional<Reservation>> promise;
      auto answer = promise.get_future();
      budget->Wait(51 + i % 50, cancelled, [promise = std::move(promise)](auto granted) mutable {
        promise.set_value(std::move(granted));
      });
      cancelled = i % 3 == 0;
      if (cancelled) budget->DropCancelled();
      if (const std::optional<Reservation> held = answer.get(); !cancelled) {
        ASSERT_TRUE(held);
        const int before = served;
        std::this_thread::yield();
        served = before + 1;
      }
    }
  };
  {
    const std::jthread first(use), second(use), third(use);
  }
  EXPECT_EQ(served, 600);
  EXPECT_EQ(budget->in_use(), 0);
}

constexpr int64_t kSlab = 16 * BufferPool::kAlignment;

class BufferPoolTest : public ::testing::Test {
 protected:
  absl::StatusOr<BufferPool::Memory> Allocate(int64_t bytes) {
    if (bytes > available) return PastLimit("out of memory");
    available -= bytes;
    ++allocations;
    return BufferPool::Memory(new std::byte[bytes], [this, bytes](const std::byte* memory) {
      available += bytes;
      delete[] memory;
    });
  }

  Buffer Take(int64_t bytes) { return pool->Take(bytes).value(); }

  int64_t available = 1000 * kSlab;
  int allocations = 0;
  std::shared_ptr<BufferPool> pool = std::make_shared<BufferPool>(
      [this](int64_t bytes) { return Allocate(bytes); },
      BufferPool::Options{.kept_bytes = 10 * kSlab, .slab_bytes = kSlab});
};

TEST_F(BufferPoolTest, ReturnedNeighboursJoinUpInAnyOrder) {
  std::vector<int> order = {0, 1, 2, 3};
  do {
    std::vector<Buffer> quarters(4);
    for (Buffer& quarter : quarters) quarter = Take(kSlab / 4);
    for (const int i : order) quarters[i].reset();
    Take(kSlab);
  } while (std::ranges::next_permutation(order).found);
  EXPECT_EQ(allocations, 1);
}

TEST_F(BufferPoolTest, AHeldBufferPinsOnlyItself) {
  Take(5 * kSlab);
  const Buffer held = Take(1);
  const Buffer rest = Take(kSlab - BufferPool::kAlignment);
  const Buffer outsize = Take(5 * kSlab);
  EXPECT_EQ(allocations, 2);
}

TEST_F(BufferPoolTest, IdleSlabsMakeWayForLargerOnes) {
  const Buffer held = Take(1);
  for (int64_t slabs = 2; slabs <= 9; ++slabs) {
    Take(slabs * kSlab);
    EXPECT_LE(pool->pooled_bytes(), 10 * kSlab);
  }
}

TEST_F(BufferPoolTest, RunningOutSaysWhetherARetryCouldHelp) {
  available = 3 * kSlab;
  Buffer held = Take(kSlab);
  EXPECT_THAT(pool->Take(3 * kSlab), testing::FailsWith(absl::StatusCode::kUnavailable, "out of"));
  held.reset();
  EXPECT_OK(pool->Take(3 * kSlab));
  EXPECT_THAT(pool->Take(4 * kSlab), testing::IsPastLimit("out of"));
}

TEST_F(BufferPoolTest, ABufferOutlivesItsPoolsOwner) {
  Buffer held = Take(1);
  pool.reset();
  EXPECT_EQ(available, 999 * kSlab);
  held = Buffer();
  EXPECT_EQ(available, 1000 * kSlab);
}

TEST_F(BufferPoolTest, ConcurrentUsersNeverOverlap) {
  std::vector<std::jthread> users;
  users.reserve(4);
  for (int user = 0; user < 4; ++user) {
    users.emplace_back([&, user] {
      std::mt19937 random(user);
      std::vector<std::pair<Buffer, std::span<std::byte>>> held(5);
      for (int i = 0; i < 5000; ++i) {
        const size_t slot = random() % held.size();
        const auto mark = static_cast<std::byte>(user * held.size() + slot);
        auto& [buffer, bytes] = held[slot];
        ASSERT_EQ(std::ranges::count(bytes, mark), bytes.size());
        const size_t size = random() % (i % 10 == 0 ? 3 * kSlab : kSlab / 3);
        buffer = Take(size);
        bytes = {buffer.get(), size};
        std::ranges::fill(bytes, mark);
      }
    });
  }
}

}  // namespace
}  // namespace gridsnip::server

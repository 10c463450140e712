#include "gridsnip/server/batching/batch_queue.h"

#include <deque>

#include "gmock/gmock.h"

namespace gridsnip::server {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr absl::Time kNow = absl::UnixEpoch();

struct KeyedTask : Task {
  bool SharesLaunchWith(const Task& other) const override {
    return key == static_cast<const KeyedTask&>(other).key;
  }
  int key = 0;
};

class BatchQueueTest : public ::testing::Test {
 protected:
  Task* Push(int64_t cost, int key = 0, Flow* flow = nullptr) {
    KeyedTask& task = tasks.emplace_back();
    task.cost = cost;
    task.key = key;
    task.flow = flow;
    queue.Push(task);
    return &task;
  }

  Batch Take() {
    EXPECT_TRUE(queue.Ready());
    return queue.Take(kNow);
  }

  std::deque<KeyedTask> tasks;
  BatchQueue queue{{.lanes = 2, .max_cost = 100, .brief_cost = 10}};
};

TEST_F(BatchQueueTest, ALoneTaskStartsAtOnce) {
  EXPECT_FALSE(queue.Ready());
  Task* task = Push(20);
  EXPECT_THAT(Take().tasks, ElementsAre(task));
  EXPECT_FALSE(queue.Ready());
}

TEST_F(BatchQueueTest, FlowsTakeTurnsByCost) {
  Flow greedy;
  Flow modest;
  Task* const many[] = {Push(60, 0, &greedy), Push(60, 0, &greedy), Push(60, 0, &greedy)};
  Task* const few[] = {Push(45, 1, &modest), Push(90, 1, &modest), Push(60, 1, &modest)};
  for (Task* next : {many[0], few[0], few[1], many[1], many[2], few[2]}) {
    EXPECT_THAT(Take().tasks, ElementsAre(next));
  }
}

TEST_F(BatchQueueTest, AFlowOwesNothingForWhatItRanAlone) {
  Flow early;
  Flow late;
  for (int i = 0; i < 50; ++i) {
    Push(60, 0, &early);
    Take();
  }
  for (int i = 0; i < 9; ++i) Push(60, 0, &late);
  Task* next = Push(60, 0, &early);
  Take();
  Take();
  EXPECT_THAT(Take().tasks, ElementsAre(next));
}

TEST_F(BatchQueueTest, WhatArrivesDuringABriefBatchFormsTheNext) {
  Push(1);
  const Batch brief = Take();
  Task* second = Push(1);
  Task* third = Push(1);
  EXPECT_FALSE(queue.Ready());
  queue.Finish(brief);
  EXPECT_THAT(Take().tasks, ElementsAre(second, third));
}

TEST_F(BatchQueueTest, ALongerBatchIsOverlapped) {
  Push(10);
  Take();
  Task* next = Push(1);
  EXPECT_THAT(Take().tasks, ElementsAre(next));
}

TEST_F(BatchQueueTest, TheOldestTaskChoosesTheKernel) {
  Task* a1 = Push(20, 'a');
  Task* b1 = Push(20, 'b');
  Task* a2 = Push(20, 'a');
  EXPECT_THAT(Take().tasks, ElementsAre(a1, a2));
  Task* a3 = Push(20, 'a');
  EXPECT_THAT(Take().tasks, ElementsAre(b1));
  EXPECT_THAT(Take().tasks, ElementsAre(a3));
}

TEST_F(BatchQueueTest, ATaskThatDoesNotFitLeadsTheNextBatch) {
  Task* first = Push(60);
  Task* second = Push(41);
  Task* third = Push(40);
  EXPECT_THAT(Take().tasks, ElementsAre(first, third));
  Push(100);
  EXPECT_THAT(Take().tasks, ElementsAre(second));
}

TEST_F(BatchQueueTest, HugeTasksRunAloneAndLeaveALaneToSmallOnes) {
  Task* huge = Push(101);
  Task* next_huge = Push(1000);
  Task* small = Push(20);
  const Batch running = Take();
  EXPECT_THAT(running.tasks, ElementsAre(huge));
  const Batch passing = Take();
  EXPECT_THAT(passing.tasks, ElementsAre(small));
  queue.Finish(passing);
  EXPECT_FALSE(queue.Ready());

  Push(20);
  queue.Finish(running);
  EXPECT_THAT(Take().tasks, ElementsAre(next_huge));
}

TEST_F(BatchQueueTest, ExpiredAndCancelledTasksAreDroppedOneByOne) {
  Task* expired = Push(20);
  Task* in_time = Push(20);
  Task* cancelled = Push(20, 'b');
  expired->deadline = kNow;
  in_time->deadline = kNow + absl::Nanoseconds(1);
  cancelled->cancelled = true;
  const Batch batch = Take();
  EXPECT_THAT(batch.tasks, ElementsAre(in_time));
  EXPECT_THAT(batch.abandoned, ElementsAre(expired, cancelled));
  EXPECT_FALSE(queue.Ready());
}

TEST_F(BatchQueueTest, ABatchOfNothingButAbandonedTasksBlocksNoOther) {
  Push(20)->cancelled = true;
  const Batch empty = Take();
  EXPECT_THAT(empty.tasks, IsEmpty());
  queue.Finish(empty);
  Push(20);
  EXPECT_TRUE(queue.Ready());
}

}  // namespace
}  // namespace gridsnip::server

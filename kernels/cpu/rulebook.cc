#include "gridsnip/kernels/cpu/rulebook.h"

#include <algorithm>
#include <array>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/pieces.h"
#include "gridsnip/kernels/cpu/voxel_table.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gridsnip::cpu {
namespace {

constexpr int64_t kPieceVoxels = 256;

int64_t PieceCount(int64_t voxels) { return (voxels + kPieceVoxels - 1) / kPieceVoxels; }

// Calls `visit(output, tap)` for each output that `input` feeds. Listing each dimension once saves
// the divisions, and the mispredicted branches, of doing so inside the loops.
template <typename Visit>
void ForEachOutput(const VoxelWindow& window, const Voxel& input, Visit visit) {
  struct Step {
    int32_t at;
    int32_t offset;
  };
  Step steps[3][kMaxKernelSize];
  const auto list = [&](int d) {
    int count = 0;
    for (int32_t k = 0; k < window.kernel[d]; ++k) {
      steps[d][count] = {window.OutputAlong(d, input.at[d], k), k};
      count += steps[d][count].at >= 0;
    }
    return absl::MakeConstSpan(steps[d], count);
  };
  const std::array lists = {list(0), list(1), list(2)};
  for (const Step z : lists[0]) {
    for (const Step y : lists[1]) {
      const int32_t row = (z.offset * window.kernel[1] + y.offset) * window.kernel[2];
      for (const Step x : lists[2]) visit(Voxel{input.batch, {z.at, y.at, x.at}}, row + x.offset);
    }
  }
}

// Appends the keys of the outputs that `count` inputs feed, with repeats.
void AppendKeys(const RulebookPlan& plan, const int32_t* inputs, int64_t count,
                ParallelFor parallel_for, std::vector<int64_t>& keys) {
  std::vector<std::vector<int64_t>> parts(PieceCount(count));
  Pieces pieces;
  pieces.Add(std::ssize(parts), count * (20 + plan.reach));
  pieces.Run(parallel_for, [&](size_t, int64_t begin, int64_t end) {
    const VoxelWindow window = plan.window;
    const int64_t stop = std::min(end * kPieceVoxels, count);
    std::vector<int64_t> part;
    part.reserve((stop - begin * kPieceVoxels) * plan.reach);
    for (int64_t index = begin * kPieceVoxels; index < stop; ++index) {
      ForEachOutput(window, window.Read(inputs, index),
                    [&](const Voxel& output, int32_t) { part.push_back(window.KeyOf(output)); });
    }
    parts[begin] = std::move(part);
  });
  for (const std::vector<int64_t>& part : parts) keys.insert(keys.end(), part.begin(), part.end());
}

// Looks voxels up some at a time, so that their cache misses overlap, and calls
// `found(number, tap, asker)` for those that are there.
template <typename Found>
class Lookups {
 public:
  Lookups(const VoxelWindow& window, const VoxelTable& table, Found found)
      : window_(window), table_(table), found_(found) {}

  void Ask(const Voxel& voxel, int32_t tap, int32_t asker) {
    const uint64_t hash = table_.HashOf(voxel);
    __builtin_prefetch(&table_.slots[hash & table_.mask]);
    queries_[count_++] = {voxel, hash, tap, asker};
    if (count_ == kQueries) Finish();
  }

  void Finish() {
    // Whether a slot is empty cannot be predicted, so this loop does not branch on it.
    int open[kQueries];
    int opened = 0;
    for (int i = 0; i < count_; ++i) {
      open[opened] = i;
      opened += table_.slots[queries_[i].hash & table_.mask] != VoxelTable::kEmpty;
    }
    for (int i = 0; i < opened; ++i) {
      const Query& query = queries_[open[i]];
      const int32_t number = table_.Find(window_, query.voxel);
      if (number >= 0) found_(number, query.tap, query.asker);
    }
    count_ = 0;
  }

 private:
  static constexpr int kQueries = 256;
  struct Query {
    Voxel voxel;
    uint64_t hash;
    int32_t tap;
    int32_t asker;
  };

  const VoxelWindow window_;
  const VoxelTable table_;
  Found found_;
  Query queries_[kQueries];
  int count_ = 0;
};

// With a stride, most taps of an output find nothing, whereas an input knows which outputs it
// feeds. So the table holds the outputs when they fit.
bool HashesOutputs(const RulebookTask& task) {
  return !task.plan->submanifold && task.output_count < task.plan->slots / 8 * 7;
}

VoxelTable TableOf(const RulebookTask& task) {
  VoxelTable table = task.table();
  if (HashesOutputs(task)) table.coordinates = task.outputs;
  return table;
}

int32_t* NeighboursOf(const RulebookTask& task, int64_t tap) {
  return task.neighbours + tap * task.output_count;
}

void FindOutputsOf(const RulebookTask& task, int32_t first_input, int32_t end) {
  const VoxelWindow window = task.plan->window;
  Lookups lookups(window, TableOf(task), [&](int32_t output, int32_t tap, int32_t input) {
    NeighboursOf(task, tap)[output] = input;
  });
  for (int32_t input = first_input; input < end; ++input) {
    ForEachOutput(window, window.Read(task.inputs, input),
                  [&](const Voxel& output, int32_t tap) { lookups.Ask(output, tap, input); });
  }
  lookups.Finish();
}

// In a submanifold convolution each pair, reversed, is also one of the opposite tap.
void FindInputsOf(const RulebookTask& task, int32_t first_output, int32_t end) {
  const RulebookPlan& plan = *task.plan;
  const VoxelWindow window = plan.window;
  Lookups lookups(window, TableOf(task), [&](int32_t input, int32_t tap, int32_t output) {
    NeighboursOf(task, tap)[output] = input;
    if (plan.submanifold) NeighboursOf(task, plan.taps - 1 - tap)[input] = output;
  });
  const int32_t searched = plan.submanifold ? plan.taps / 2 : plan.taps;
  for (int32_t tap = 0; tap < searched; ++tap) {
    const Extents offset = window.OffsetOf(tap);
    for (int32_t output = first_output; output < end; ++output) {
      Voxel input;
      if (window.InputOf(window.Read(task.outputs, output), offset, input)) {
        lookups.Ask(input, tap, output);
      }
    }
  }
  lookups.Finish();
  if (!plan.submanifold) return;
  for (int32_t output = first_output; output < end; ++output) {
    NeighboursOf(task, searched)[output] = output;
  }
}

}  // namespace

absl::StatusOr<std::vector<int32_t>> OutputVoxels(const RulebookPlan& plan, const int32_t* inputs,
                                                  const WorkLimits& limits,
                                                  ParallelFor parallel_for) {
  // Repeats are dropped in rounds, so that memory follows the outputs and not the pairs.
  constexpr int64_t kLeastKeysInRound = 1 << 20;
  const int64_t width = plan.window.dimensions + 1;
  std::vector<int64_t> keys;
  for (int64_t done = 0, count = 0; done < plan.inputs; done += count) {
    const int64_t kept = std::ssize(keys);
    count = std::min(std::max(kLeastKeysInRound, kept) / plan.reach, plan.inputs - done);
    AppendKeys(plan, inputs + done * width, count, parallel_for, keys);
    hwy::VQSort(keys.data() + kept, keys.size() - kept, hwy::SortAscending());
    keys.erase(std::unique(keys.begin() + kept, keys.end()), keys.end());
    std::inplace_merge(keys.begin(), keys.begin() + kept, keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    GRIDSNIP_RETURN_IF_ERROR(CheckCount("outputs", std::ssize(keys)));
    GRIDSNIP_RETURN_IF_ERROR(CheckReplySize("the rulebook of the outputs found so far",
                                            plan.NeighboursBytes(std::ssize(keys)), limits));
  }
  std::vector<int32_t> outputs(keys.size() * width);
  Pieces pieces;
  pieces.Add(std::ssize(keys), 10 * std::ssize(keys));
  pieces.Run(parallel_for, [&](size_t, int64_t begin, int64_t end) {
    const VoxelWindow window = plan.window;
    for (int64_t index = begin; index < end; ++index) {
      window.Write(window.OutputWithKey(keys[index]), outputs.data(), index);
    }
  });
  return outputs;
}

void FindNeighbours(absl::Span<const RulebookTask> tasks, ParallelFor parallel_for) {
  const auto askers = [](const RulebookTask& task) {
    return HashesOutputs(task) ? task.plan->inputs : task.output_count;
  };
  Pieces preparations;
  Pieces searches;
  for (const RulebookTask& task : tasks) {
    const int64_t entries = int64_t{task.plan->taps} * task.output_count;
    preparations.Add(1 + task.plan->taps, task.plan->slots + entries / 4);
    searches.Add(PieceCount(askers(task)), 2 * entries);
  }
  // One thread fills a table, with no atomic operations, while others clear the rulebook.
  preparations.Run(parallel_for, [&](size_t index, int64_t begin, int64_t end) {
    const RulebookTask& task = tasks[index];
    std::fill(NeighboursOf(task, std::max<int64_t>(begin - 1, 0)), NeighboursOf(task, end - 1), -1);
    if (begin > 0) return;
    FillTable(task.plan->window, TableOf(task),
              HashesOutputs(task) ? task.output_count : task.plan->inputs);
  });
  searches.Run(parallel_for, [&](size_t index, int64_t begin, int64_t end) {
    const RulebookTask& task = tasks[index];
    for (int64_t first = begin * kPieceVoxels; first < end * kPieceVoxels; first += kPieceVoxels) {
      const int64_t stop = std::min<int64_t>(first + kPieceVoxels, askers(task));
      (HashesOutputs(task) ? FindOutputsOf : FindInputsOf)(task, first, stop);
    }
  });
}

}  // namespace gridsnip::cpu

#include "gridsnip/kernels/cpu/rulebook.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/pieces.h"
#include "gridsnip/kernels/cpu/rulebook_fanout.h"
#include "gridsnip/kernels/cpu/voxel_chains.h"
#include "hwy/contrib/sort/vqsort.h"

namespace gridsnip::cpu {
namespace {

constexpr int64_t kPieceVoxels = Fanout::kMostInputs;

int64_t PieceCount(int64_t voxels) { return DivideUp(voxels, kPieceVoxels); }

Fanout FanoutOf(const RulebookPlan& plan, const int32_t* inputs, int64_t count, int64_t piece) {
  const int64_t first = piece * kPieceVoxels;
  return {plan, inputs, first, static_cast<int>(std::min(kPieceVoxels, count - first))};
}

// Appends the keys of the outputs that `count` inputs feed, with repeats.
void AppendKeys(const RulebookPlan& plan, const int32_t* inputs, int64_t count,
                ParallelFor parallel_for, std::vector<int64_t>& keys) {
  std::vector<std::vector<int64_t>> parts(PieceCount(count));
  Pieces pieces;
  pieces.Add(std::ssize(parts), count * (20 + plan.reach));
  pieces.Run(parallel_for, [&](size_t, int64_t begin, int64_t end) {
    const VoxelWindow window = plan.window;
    std::vector<int64_t> part;
    part.reserve(std::min((end - begin) * kPieceVoxels, count) * plan.reach);
    const auto append = [&](int32_t, Fanout::Members members, auto output_of) {
      part.resize(part.size() + members.size());
      std::ranges::transform(members, part.end() - members.size(),
                             [&](int member) { return window.KeyOf(output_of(member)); });
    };
    for (int64_t piece = begin; piece < end; ++piece) {
      FanoutOf(plan, inputs, count, piece).ForEachTap(plan.taps, append);
    }
    parts[begin] = std::move(part);
  });
  for (const std::vector<int64_t>& part : parts) keys.insert(keys.end(), part.begin(), part.end());
}

struct Match {
  int32_t member;
  int32_t number;
};

// Lists the members whose voxels are in the chains, and returns how many are. All go down their
// chains in step, so that cache misses overlap and no branch depends on one of them.
template <typename VoxelOf>
int FindAll(const VoxelChains& chains, Fanout::Members members, VoxelOf voxel_of, Match* matches) {
  Match open[kPieceVoxels];
  int count = 0;
  for (const int member : members) open[count++] = {member, *chains.Head(voxel_of(member))};
  int found = 0;
  while (count > 0) {
    int left = 0;
    for (int i = 0; i < count; ++i) {
      const Match match = open[i];
      open[left] = match;
      left += match.number != VoxelChains::kEnd;
    }
    bool same[kPieceVoxels];
    for (int i = 0; i < left; ++i) {
      same[i] = SameVoxel(chains.At(open[i].number), voxel_of(open[i].member));
    }
    count = 0;
    for (int i = 0; i < left; ++i) {
      matches[found] = open[count] = open[i];
      found += same[i];
      count += !same[i];
    }
    for (int i = 0; i < count; ++i) open[i].number = chains.Next(open[i].number);
  }
  return found;
}

int32_t* NeighboursOf(const RulebookTask& task, int64_t tap) {
  return task.neighbours + tap * task.output_count;
}

// The search goes from inputs to outputs, since with a stride most taps of an output find nothing.
// In a submanifold convolution each pair, reversed, is also one of the opposite tap.
void ListPairs(const RulebookTask& task, const VoxelChains& outputs, int64_t piece) {
  const RulebookPlan& plan = *task.plan;
  const int32_t first = piece * kPieceVoxels;
  const int32_t searched = plan.submanifold ? plan.taps / 2 : plan.taps;
  const auto list = [&](int32_t tap, Fanout::Members members, auto output_of) {
    Match matches[kPieceVoxels];
    const absl::Span<const Match> found(matches, FindAll(outputs, members, output_of, matches));
    int32_t* forward = NeighboursOf(task, tap);
    for (const auto [member, output] : found) forward[output] = first + member;
    if (!plan.submanifold) return;
    int32_t* backward = NeighboursOf(task, plan.taps - 1 - tap) + first;
    for (const auto [member, output] : found) backward[member] = output;
  };
  FanoutOf(plan, task.inputs, plan.inputs, piece).ForEachTap(searched, list);
  if (!plan.submanifold) return;
  int32_t* centre = NeighboursOf(task, searched);
  std::iota(centre + first, centre + std::min<int64_t>(first + kPieceVoxels, plan.inputs), first);
}

}  // namespace

absl::StatusOr<std::vector<int32_t>> OutputVoxels(const RulebookPlan& plan, const int32_t* inputs,
                                                  const WorkLimits& limits,
                                                  ParallelFor parallel_for, Reserve reserve) {
  // A key is in a part and in a vector that may double. In the end it has its coordinates.
  constexpr int64_t kBytesForKey = 4 * sizeof(int64_t);
  // Repeats are dropped in rounds, so that memory follows the outputs and not the pairs.
  constexpr int64_t kLeastKeysInRound = 1 << 20;
  const int64_t width = plan.window.dimensions + 1;
  std::vector<int64_t> keys;
  for (int64_t done = 0, count = 0; done < plan.inputs; done += count) {
    const int64_t kept = std::ssize(keys);
    count = std::min(std::max(kLeastKeysInRound, kept) / plan.reach, plan.inputs - done);
    GRIDSNIP_RETURN_IF_ERROR(reserve((kept + count * plan.reach) * kBytesForKey));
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
  std::vector<std::unique_ptr<int32_t[]>> extra_storage;
  std::vector<VoxelChains> outputs;
  Pieces preparations;
  Pieces searches;
  for (const RulebookTask& task : tasks) {
    const RulebookPlan& plan = *task.plan;
    // The workspace is sized by the inputs, and there may be many more outputs.
    auto* storage = static_cast<int32_t*>(task.workspace);
    const int64_t needed = VoxelChains::StorageFor(task.output_count);
    if (needed * int64_t{sizeof(int32_t)} > plan.workspace_bytes()) {
      storage = extra_storage.emplace_back(std::make_unique_for_overwrite<int32_t[]>(needed)).get();
    }
    outputs.emplace_back(plan.window, task.outputs, task.output_count, plan.seed, storage);
    preparations.Add(1 + plan.taps, needed + plan.NeighboursBytes(task.output_count) / 16);
    searches.Add(PieceCount(plan.inputs), int64_t{plan.inputs} * (plan.taps + 2 * plan.reach));
  }
  // One thread fills a table, with no atomic operations, while others clear the rulebook.
  preparations.Run(parallel_for, [&](size_t index, int64_t begin, int64_t end) {
    const RulebookTask& task = tasks[index];
    std::fill(NeighboursOf(task, std::max<int64_t>(begin - 1, 0)), NeighboursOf(task, end - 1), -1);
    if (begin == 0) outputs[index].Fill();
  });
  searches.Run(parallel_for, [&](size_t index, int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece)
      ListPairs(tasks[index], outputs[index], piece);
  });
}

}  // namespace gridsnip::cpu

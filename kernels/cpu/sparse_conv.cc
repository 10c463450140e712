#include "gridsnip/kernels/cpu/sparse_conv.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/pieces.h"
#include "gridsnip/kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gridsnip/kernels/cpu/sparse_conv.cc"
#include "hwy/foreach_target.h"

#include "gridsnip/kernels/cpu/sparse_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {
namespace {

// Enough rows to pay for fetching each tap's filters, with sums that stay in the second cache.
constexpr int kTileRows = 256;
constexpr int kTileChannels = 128;

int64_t TilesAcross(const SparseConvPlan& plan) {
  return DivideUp<int64_t>(plan.out_channels, kTileChannels);
}

template <typename Element>
void SumTiles(const SparseConvTask& task, const void* packed, int64_t begin, int64_t end) {
  const SparseConvPlan& plan = *task.plan;
  SparseTile<Element> tile(task, static_cast<const RealFor<Element>*>(packed),
                           std::min(plan.outputs, kTileRows),
                           std::min(plan.out_channels, kTileChannels));
  for (int64_t index = begin; index < end; ++index) {
    const int64_t output = index / TilesAcross(plan) * kTileRows;
    const int64_t channel = index % TilesAcross(plan) * kTileChannels;
    tile.Run(output, std::min<int64_t>(kTileRows, plan.outputs - output), channel,
             std::min<int64_t>(kTileChannels, plan.out_channels - channel));
  }
}

void Convolve(absl::Span<const SparseConvTask> tasks, ParallelFor parallel_for) {
  // Filters that several tasks share are packed once, in the workspace of the first.
  std::map<std::tuple<const void*, int32_t, int32_t, int32_t>, const void*> workspaces;
  std::vector<const void*> packed(tasks.size());
  Pieces taps;
  Pieces tiles;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const SparseConvPlan& plan = *tasks[i].plan;
    bool packs = false;
    if (plan.outputs > 0) {
      const auto [entry, first] = workspaces.try_emplace(
          {tasks[i].filters, plan.taps, plan.in_channels, plan.out_channels}, tasks[i].workspace);
      packed[i] = entry->second;
      packs = first;
    }
    taps.Add(packs ? plan.taps : 0, packs ? plan.cpu_workspace_bytes / 16 : 0);
    tiles.Add(DivideUp<int64_t>(plan.outputs, kTileRows) * TilesAcross(plan),
              plan.multiply_adds / 128 + plan.neighbours_bytes / 4);
  }
  const ElementType type = tasks[0].plan->type;
  const auto pack = Pixels::Floating(type, []<typename Element>() { return &PackTaps<Element>; });
  const auto sum = Pixels::Floating(type, []<typename Element>() { return &SumTiles<Element>; });
  taps.Run(parallel_for, [&](size_t i, int64_t begin, int64_t end) { pack(tasks[i], begin, end); });
  tiles.Run(parallel_for,
            [&](size_t i, int64_t begin, int64_t end) { sum(tasks[i], packed[i], begin, end); });
}

}  // namespace
}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridsnip::cpu {
namespace {

HWY_EXPORT(Convolve);

}  // namespace

void SparseConv(absl::Span<const SparseConvTask> tasks, ParallelFor parallel_for) {
  if (!tasks.empty()) HWY_DYNAMIC_DISPATCH(Convolve)(tasks, parallel_for);
}

}  // namespace gridsnip::cpu
#endif

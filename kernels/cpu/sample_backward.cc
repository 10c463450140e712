// Each piece of a gradient has one owner, which adds to it in the order of the regions. So nothing
// is atomic, and the bits do not depend on the number of threads.

#include <algorithm>
#include <memory>
#include <vector>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/kernels/cpu/targets.h"
#include "gridsnip/kernels/gradient.h"
#include "gridsnip/kernels/launch_tables.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gridsnip/kernels/cpu/sample_backward.cc"
#include "hwy/foreach_target.h"

#include "gridsnip/kernels/cpu/gradient-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {
namespace {

void SourceGradient(KernelKey key, const LaunchTables& tables, const SourceShare& share) {
  const auto run = VisitFilter(key.filter, [&]<Filter kFilter>() {
    return key.source_type == ElementType::kFloat64 ? &SumSourceGradient<double, kFilter>
                                                    : &SumSourceGradient<float, kFilter>;
  });
  run(tables, share, key.source_type);
}

void RegionGradient(KernelKey key, const LaunchTables& tables, int64_t tile) {
  const auto run = Pixels::Floating(key.source_type, [&]<typename Pixel>() {
    return VisitFilter(key.filter,
                       []<Filter kFilter>() { return &SumRegionGradient<Pixel, kFilter>; });
  });
  run(tables, TileAt(tables.bytes().data(), tables.tiles(), tile));
}

}  // namespace
}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridsnip::cpu {
namespace {

HWY_EXPORT(SourceGradient);
HWY_EXPORT(RegionGradient);

// The regions of each source, in order.
std::vector<std::vector<int32_t>> RegionsBySource(const LaunchTables& tables, const Job& job) {
  std::vector<std::vector<int32_t>> regions(job.settings.sources);
  for (int32_t region = 0; region < job.settings.regions; ++region) {
    // A bad index is reported when its region is resolved, and adds nothing.
    regions[std::max(SourceIndexOf(tables.bytes().data(), job, region), 0)].push_back(region);
  }
  return regions;
}

}  // namespace

void SampleBackward(absl::Span<const GradientTask> tasks, ParallelFor parallel_for) {
  LaunchTables tables(tasks.size());
  for (const GradientTask& task : tasks) {
    const bool has_workspace = task.plan->cpu_workspace_bytes > 0;
    tables.Add(
        task.forward,
        {.cells = kChunkPixels, .channels = std::max(task.forward.plan->settings.channels, 1)},
        {.sources = task.source_gradients,
         .sums = has_workspace ? task.workspace : task.source_gradients,
         .regions = task.plan->options.regions ? task.region_gradient : nullptr});
  }
  const bool any_regions = std::ranges::any_of(
      tasks, [](const GradientTask& task) { return task.plan->options.regions; });
  if (any_regions) tables.ListTiles();

  std::vector<std::vector<std::vector<int32_t>>> regions(tasks.size());
  std::vector<SourceShare> shares;
  for (size_t index = 0; index < tasks.size(); ++index) {
    if (!tasks[index].plan->options.sources) continue;
    const Job& job = tables.job(index);
    regions[index] = RegionsBySource(tables, job);
    for (int32_t source = 0; source < job.settings.sources; ++source) {
      for (int32_t channel = 0; channel < job.settings.channels; channel += kShareChannels) {
        shares.push_back({&job, source, regions[index][source], channel,
                          std::min(kShareChannels, job.settings.channels - channel)});
      }
    }
  }
  parallel_for(std::ssize(shares) + tables.tile_count(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const KernelKey key = tasks[0].forward.plan->key;
      if (i < std::ssize(shares)) {
        HWY_DYNAMIC_DISPATCH(SourceGradient)(key, tables, shares[i]);
      } else {
        HWY_DYNAMIC_DISPATCH(RegionGradient)(key, tables, i - std::ssize(shares));
      }
    }
  });
}

}  // namespace gridsnip::cpu
#endif

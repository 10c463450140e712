// Each piece of a gradient has one owner, which adds to it in the order of the regions. So nothing
// is atomic, and the bits do not depend on the number of threads.

#include <algorithm>
#include <bit>
#include <vector>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/kernels/cpu/targets.h"
#include "gridsnip/kernels/gradient.h"
#include "gridsnip/kernels/launch_tables.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gridsnip/kernels/cpu/sample_backward.cc"
#include "hwy/foreach_target.h"

#include "gridsnip/kernels/cpu/region_gradient-inl.h"
#include "gridsnip/kernels/cpu/source_gradient-inl.h"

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

// Few enough that a source with this part of the regions keeps many threads busy.
int ChannelsPerShare(const JobSettings& job, Layout layout, int64_t regions) {
  constexpr int kWantedShares = 64;
  // Each share finds the taps anew, and two should not write to one cache line.
  const int least = layout == Layout::kChannelsLast ? 16 : 4;
  const int64_t even =
      int64_t{job.channels} * job.regions / (kWantedShares * std::max<int64_t>(regions, 1));
  return std::bit_floor<uint32_t>(std::clamp<int64_t>(even, least, kShareChannels));
}

// A thread that draws neighbouring shares of one source runs them as one.
void SumShares(KernelKey key, const LaunchTables& tables, absl::Span<const SourceShare> shares) {
  for (size_t next = 0; next < shares.size();) {
    SourceShare share = shares[next++];
    while (next < shares.size() && shares[next].first_channel > 0 &&
           share.channels + shares[next].channels <= kShareChannels) {
      share.channels += shares[next++].channels;
    }
    HWY_DYNAMIC_DISPATCH(SourceGradient)(key, tables, share);
  }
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
      const int step =
          ChannelsPerShare(job.settings, tasks[index].forward.plan->sources[source].layout,
                           std::ssize(regions[index][source]));
      for (int32_t channel = 0; channel < job.settings.channels; channel += step) {
        shares.push_back({&job, source, regions[index][source], channel,
                          std::min(step, job.settings.channels - channel)});
      }
    }
  }
  if (!shares.empty()) {
    parallel_for(std::ssize(shares), [&](int64_t begin, int64_t end) {
      SumShares(tasks[0].forward.plan->key, tables,
                absl::MakeSpan(shares).subspan(begin, end - begin));
    });
  }
  if (tables.tile_count() == 0) return;
  parallel_for(tables.tile_count(), [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      HWY_DYNAMIC_DISPATCH(RegionGradient)(tasks[0].forward.plan->key, tables, tile);
    }
  });
}

}  // namespace gridsnip::cpu
#endif

#include "gridsnip/kernels/cuda/launch.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/region.h"

namespace gridsnip::cuda {
namespace {

int ChannelSteps(const JobSettings& job, const Tiling& shape) {
  return DivideUp(job.channels, shape.group << shape.lane_bits);
}

// The path for cells has 32-bit offsets.
bool SuitsCells(const SampleTask& task) {
  const SamplePlan& plan = *task.plan;
  const int channels = plan.settings.channels;
  const int64_t crop_pixels = int64_t{plan.settings.height} * plan.settings.width;
  if (!HasCellPath(plan.key.source_type) || channels == 2 || channels > 4 ||
      plan.settings.height < CellRows(plan.key.filter) ||
      !std::in_range<int32_t>(crop_pixels * channels * ElementSize(plan.output_type))) {
    return false;
  }
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    const Strides strides = StridesOf(task, i);
    const int64_t span = plan.sources[i].height * strides.row + plan.sources[i].width * channels;
    if (strides.pixel != channels || (channels > 1 && strides.channel != 1) ||
        !std::in_range<int32_t>(span)) {
      return false;
    }
  }
  return true;
}

Tiling ItemShape(const SamplePlan& plan, int group, int source_lanes) {
  const JobSettings& job = plan.settings;
  if (job.channels <= 3) return {.group = job.channels == 1 ? 1 : 3};
  // Neighbouring threads go to neighbouring addresses: across pixels for planes, across channels
  // for interleaved pixels, and some way across each when the source and the output differ.
  const bool reads_interleaved = plan.sources[0].layout == Layout::kChannelsLast;
  const bool writes_interleaved = job.output_layout == Layout::kChannelsLast;
  const unsigned most = reads_interleaved && writes_interleaved ? kWarp
                        : reads_interleaved                     ? source_lanes
                        : writes_interleaved                    ? 4
                                                                : 1;
  const unsigned lanes = std::min(most, std::bit_ceil<unsigned>(DivideUp(job.channels, group)));
  return {.lane_bits = std::countr_zero(lanes), .group = group};
}

}  // namespace

Tiling ForwardShape(const SampleTask& task) {
  const SamplePlan& plan = *task.plan;
  if (!SuitsCells(task)) return ItemShape(plan, kWideGroup, /*source_lanes=*/4);
  return {.cell_rows = CellRows(plan.key.filter), .group = plan.settings.channels};
}

Tiling BackwardShape(const SamplePlan& plan) {
  // Eight lanes fill the 32 bytes that an atomic addition takes at once.
  return ItemShape(plan, ScatterGroup(plan.key.filter), /*source_lanes=*/8);
}

int64_t ItemCount(const SamplePlan& plan, const Tiling& shape) {
  const int64_t pixels = plan.output_bytes / ElementSize(plan.output_type) / plan.settings.channels;
  return pixels / shape.cell_rows * ChannelSteps(plan.settings, shape) << shape.lane_bits;
}

Tiling SizeTiles(const SamplePlan& plan, Tiling shape, int64_t items_in_launch) {
  // A few rounds of blocks on a large GPU, each long enough to hide the time it takes to start.
  constexpr int kTilesWanted = 2048;
  constexpr int kMostItems = 2048;
  constexpr int kCellsBeforeChannels = 256;
  const JobSettings& job = plan.settings;
  const int budget =
      static_cast<int>(std::clamp<int64_t>(items_in_launch / kTilesWanted, kThreads, kMostItems)) >>
      shape.lane_bits;
  const auto even_share = [](int total, int most) {
    return DivideUp(total, DivideUp(total, most));
  };
  // Packed crops have no common slot: the greatest height and width may belong to different ones.
  const auto cells = static_cast<int>(
      std::min(int64_t{DivideUp(job.height, shape.cell_rows)} * job.width, kMaxCropPixels));
  const int steps =
      even_share(ChannelSteps(job, shape),
                 std::max(budget / std::min(cells, kCellsBeforeChannels >> shape.lane_bits), 1));
  const int block_cells = kThreads >> shape.lane_bits;
  shape.channels = steps * shape.group << shape.lane_bits;
  shape.cells = DivideUp(even_share(cells, budget / steps), block_cells) * block_cells;
  // Without slices a thread finds its taps only once, unless it has several samples.
  const int teams = std::min(cells, shape.cells);
  shape.slices = job.samples == 1 ? std::clamp(block_cells / teams, 1, steps) : steps;
  return shape;
}

Tiling BackwardTiling(const GradientTask& task, int64_t items_in_launch) {
  // Enough channels to repay the sort.
  constexpr int kLeastChannels = 16;
  constexpr int kMostChannels = 64;
  const SamplePlan& plan = *task.forward.plan;
  const JobSettings& job = plan.settings;
  // Merging changes the rounding with the tile, which the repeatable mode cannot have.
  if (job.channels < kLeastChannels || plan.sources[0].layout != Layout::kChannelsFirst ||
      plan.key.source_type == ElementType::kFloat64 || task.plan->options.repeatable) {
    return SizeTiles(plan, BackwardShape(plan), items_in_launch);
  }
  const int samples = job.samples == kAutoSamples ? 2 : job.samples;
  return {.cells = std::max(MergedSamples(plan.key.filter) / (samples * samples), 1),
          .channels = DivideUp(job.channels, DivideUp(job.channels, kMostChannels)),
          .merges_taps = true};
}

absl::StatusOr<LaunchArguments> ArgumentsFor(const LaunchTables& tables, UploadTables upload) {
  if (tables.tile_count() > std::numeric_limits<int32_t>::max()) {
    return PastLimit("the launch has ", tables.tile_count(), " tiles; the limit is 2^31");
  }
  LaunchArguments arguments = {.tiles = tables.tiles()};
  if (tables.bytes().size() <= sizeof(arguments.tables)) {
    std::ranges::copy(tables.bytes(), arguments.tables);
  } else {
    GRIDSNIP_ASSIGN_OR_RETURN(const void* uploaded, upload(tables.bytes()));
    arguments.uploaded = static_cast<const std::byte*>(uploaded);
  }
  return arguments;
}

}  // namespace gridsnip::cuda

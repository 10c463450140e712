#include "gridsnip/kernels/cuda/launch.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/region.h"

namespace gridsnip::cuda {
namespace {

int Tune(const char* name, int value) {
  const char* v = getenv(name);
  return v ? atoi(v) : value;
}

int ChannelSteps(const JobSettings& job, const Tiling& shape) {
  return DivideUp(job.channels, shape.group << shape.lane_bits);
}

}  // namespace

bool HasInterleavedBytes(const SampleTask& task) {
  const SamplePlan& plan = *task.plan;
  const int channels = plan.settings.channels;
  if (plan.key != KernelKey{ElementType::kUint8, Filter::kBilinear} || channels == 2 ||
      channels > 4 || plan.settings.height < kByteRows ||
      int64_t{plan.settings.height} * plan.settings.width * channels *
              ElementSize(plan.output_type) >
          std::numeric_limits<int32_t>::max()) {
    return false;
  }
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    const Strides strides = StridesOf(task, i);
    const int64_t span = plan.sources[i].height * strides.row + plan.sources[i].width * channels;
    if (strides.pixel != channels || (channels > 1 && strides.channel != 1) ||
        span > std::numeric_limits<int32_t>::max()) {
      return false;
    }
  }
  return true;
}

Tiling ItemShape(const SamplePlan& plan, Layout source_layout) {
  const JobSettings& job = plan.settings;
  if (job.channels <= 3) return {.group = job.channels == 1 ? 1 : 3};
  // Neighbouring threads go to neighbouring addresses: across pixels for planes, across channels
  // for interleaved pixels, and some way across each when the source and the output differ.
  const int group = WideGroup(plan.key.filter);
  const bool reads_interleaved = source_layout == Layout::kChannelsLast;
  const bool writes_interleaved = job.output_layout == Layout::kChannelsLast;
  const unsigned most = reads_interleaved && writes_interleaved ? kWarp
                        : reads_interleaved                     ? Tune("GS_RL", 8)
                        : writes_interleaved                    ? Tune("GS_WL", 4)
                                                                : 1;
  const unsigned lanes = std::min(most, std::bit_ceil<unsigned>(DivideUp(job.channels, group)));
  return {.lane_bits = std::countr_zero(lanes), .group = group};
}

int64_t ItemCount(const SamplePlan& plan, const Tiling& shape) {
  const int64_t pixels = plan.output_bytes / ElementSize(plan.output_type) / plan.settings.channels;
  return pixels / shape.cell_rows * ChannelSteps(plan.settings, shape) << shape.lane_bits;
}

Tiling SizeTiles(const SamplePlan& plan, Tiling shape, int64_t items_in_launch) {
  // A few rounds of blocks on a large GPU, each long enough to hide the time it takes to start.
  const int kTilesWanted = Tune("GS_TILES", 4096);
  const int kMostItems = Tune("GS_ITEMS", 1024);
  const int kCellsBeforeChannels = Tune("GS_CELLS", 256);
  const JobSettings& job = plan.settings;
  const int budget =
      static_cast<int>(std::clamp<int64_t>(items_in_launch / kTilesWanted, kThreads, kMostItems)) >>
      shape.lane_bits;
  const auto even_share = [](int total, int most) {
    return DivideUp(total, DivideUp(total, most));
  };
  const int cells = CellCount(shape, {job.height, job.width});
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

// The host's side of a tiled launch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/cuda/sample.h"
#include "gridsnip/kernels/launch_tables.h"

namespace gridsnip::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 4 * kWarp;

// The types of images, for which there is a path that takes cells of several rows.
constexpr bool HasCellPath(ElementType type) {
  return !IsFloating(type) || type == ElementType::kFloat32;
}
constexpr int CellRows(Filter filter) { return filter == Filter::kBicubic ? 2 : 4; }

// The most pixels of a tile that copies its window of the source, and the memory for that.
inline constexpr int kWindowCells = 2 * kThreads;
inline constexpr int kWindowBytes = 16 << 10;

// Whether the job has enough planes to repay that, and writes them as they are.
constexpr bool CopiesWindows(const Job& job, ElementType source_type) {
  constexpr int kLeastChannels = 16;
  const JobSettings& settings = job.settings;
  const Tiling& tiling = job.tiling;
  return tiling.channels >= kLeastChannels && tiling.cells <= kWindowCells && tiling.slices == 1 &&
         tiling.lane_bits == 0 && settings.samples == 1 && job.channel_rules.offset == 0 &&
         settings.output_type == source_type && IsFloating(source_type);
}

// The channels that a thread takes at once when there are many.
inline constexpr int kWideGroup = 4;
// The same for a scatter, which finds its taps anew for each group.
constexpr int ScatterGroup(Filter filter) { return filter == Filter::kBicubic ? 4 : 8; }

// The samples that a block sorts at once for a merged gradient, and a thread's channels there.
constexpr int MergedSamples(Filter filter) {
  return kThreads * (filter == Filter::kBicubic ? 1 : 2);
}
inline constexpr int kMergedGroup = 8;

// These shape an item, which is one thread's work on one cell.
Tiling ForwardShape(const SampleTask& task);
Tiling BackwardShape(const SamplePlan& plan);

int64_t ItemCount(const SamplePlan& plan, const Tiling& shape);

// Completes `shape` with a tile size that fills the device. It changes no arithmetic.
Tiling SizeTiles(const SamplePlan& plan, Tiling shape, int64_t items_in_launch);

Tiling BackwardTiling(const GradientTask& task, int64_t items_in_launch);

struct LaunchArguments {
  // Null when the tables are those below.
  const std::byte* uploaded;
  TableRef<Tile> tiles;
  alignas(16) std::byte tables[4064];
};

absl::StatusOr<LaunchArguments> ArgumentsFor(const LaunchTables& tables, UploadTables upload);

}  // namespace gridsnip::cuda

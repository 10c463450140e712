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

// The rows in a cell of the path for interleaved bytes.
#ifndef GS_ROWS
#define GS_ROWS 4
#endif
inline constexpr int kByteRows = GS_ROWS;

#ifndef GS_GROUP
#define GS_GROUP 8
#endif
// The channels that a thread takes at once when there are many.
constexpr int WideGroup(Filter filter) { return filter == Filter::kBicubic ? 4 : GS_GROUP; }

// An item is one thread's work on one cell.
Tiling ItemShape(const SamplePlan& plan, Layout source_layout);

// Whether the task takes the path for bilinear sampling of interleaved bytes.
bool HasInterleavedBytes(const SampleTask& task);

int64_t ItemCount(const SamplePlan& plan, const Tiling& shape);

// Completes `shape` with a tile size that fills the device. It changes no arithmetic.
Tiling SizeTiles(const SamplePlan& plan, Tiling shape, int64_t items_in_launch);

struct LaunchArguments {
  // Null when the tables are those below.
  const std::byte* uploaded;
  TableRef<Tile> tiles;
  alignas(16) std::byte tables[2032];
};

absl::StatusOr<LaunchArguments> ArgumentsFor(const LaunchTables& tables, UploadTables upload);

}  // namespace gridsnip::cuda

// The host's side of a tiled launch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/cuda/sample.h"
#include "gridsnip/kernels/launch_tables.h"

namespace gridsnip::cuda {

inline constexpr int kThreads = 128;

// The rows in a cell of the path for interleaved bytes.
inline constexpr int kByteRows = 4;

// The channels that a thread takes at once when there are many.
constexpr int WideGroup(Filter filter) { return filter == Filter::kBicubic ? 4 : 8; }

// An item is one thread's work on one cell.
Tiling ItemShape(const SampleTask& task);

// Whether the task takes the path for bilinear sampling of interleaved bytes.
bool HasInterleavedBytes(const SampleTask& task);

int64_t ItemCount(const SampleTask& task, const Tiling& shape);

// Completes `shape` with a tile size that fills the device. It changes no arithmetic.
Tiling SizeTiles(const SampleTask& task, Tiling shape, int64_t items_in_launch);

struct LaunchArguments {
  // Null when the tables are those below.
  const std::byte* uploaded;
  TableRef<Tile> tiles;
  alignas(16) std::byte tables[2032];
};

absl::StatusOr<LaunchArguments> ArgumentsFor(const LaunchTables& tables, UploadTables upload);

}  // namespace gridsnip::cuda

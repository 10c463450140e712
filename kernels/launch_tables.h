// Gathers the tasks of one launch into flat tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "gridsnip/kernels/sample_task.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

// The strides of source number `index`, given or dense.
Strides StridesOf(const SampleTask& task, size_t index);

// One block of bytes that starts with the jobs and holds no pointer into itself.
class LaunchTables {
 public:
  explicit LaunchTables(size_t job_count);

  // Call at most `job_count` times, then `ListTiles`.
  void Add(const SampleTask& task, const Tiling& tiling, const GradientTargets& gradients = {});
  // `orders` may give the order of each job's regions. An empty one keeps theirs.
  void ListTiles(absl::Span<const std::vector<int32_t>> orders = {});

  [[nodiscard]] absl::Span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] const Job& job(size_t index) const {
    return reinterpret_cast<const Job*>(bytes_.data())[index];
  }
  // For `TileAt`.
  [[nodiscard]] TableRef<Tile> tiles() const { return tiles_; }
  [[nodiscard]] int64_t tile_count() const { return tile_count_; }

 private:
  template <typename T>
  TableRef<T> Append(const std::vector<T>& values);

  std::vector<std::byte> bytes_;
  size_t added_ = 0;
  TableRef<Tile> tiles_;
  int64_t tile_count_ = 0;
};

}  // namespace gridsnip

#pragma once

#include <algorithm>
#include <cstdint>

#include "gridsnip/kernels/voxels.h"

namespace gridsnip::cpu {

// Fills the table with its first `count` voxels, on this thread. Stops at the first that repeats
// another, and returns its number; otherwise returns `count`.
inline int32_t FillTable(const VoxelWindow& window, const VoxelTable& table, int32_t count) {
  constexpr int32_t kAhead = 16;
  std::fill_n(table.slots, table.mask + 1, VoxelTable::kEmpty);
  const auto claim = [](uint64_t* slot, uint64_t entry) {
    const uint64_t held = *slot;
    if (held == VoxelTable::kEmpty) *slot = entry;
    return held;
  };
  for (int32_t index = 0; index < count; ++index) {
    if (index < count - kAhead) {
      const uint64_t hash = table.HashOf(window.Read(table.coordinates, index + kAhead));
      __builtin_prefetch(&table.slots[hash & table.mask]);
    }
    if (!table.Insert(window, window.Read(table.coordinates, index), index, claim)) return index;
  }
  return count;
}

}  // namespace gridsnip::cpu

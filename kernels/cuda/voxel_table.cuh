#pragma once

#include <cstdint>

#include "gridsnip/kernels/voxels.h"

namespace gridsnip::cuda {

// An open-addressed table from the coordinates of inputs to their numbers. A slot holds half of a
// hash above a number, so that most misses read no coordinates. Slots start as kEmpty.
struct VoxelTable {
  static constexpr uint64_t kEmpty = ~uint64_t{0};

  // Fills a slot if it is empty, and returns what it held.
  static __device__ __forceinline__ uint64_t Claim(uint64_t* slot, uint64_t entry) {
    return atomicCAS(reinterpret_cast<unsigned long long*>(slot), kEmpty, entry);
  }

  uint64_t* slots = nullptr;
  uint64_t mask = 0;
  // Random, so that no fixed set of voxels is slow. It changes no result.
  uint64_t seed = 0;
  const int32_t* coordinates = nullptr;

  [[nodiscard]] __device__ __forceinline__ uint64_t HashOf(const Voxel& voxel) const {
    const auto join = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
    return Scramble(Scramble(join(voxel.batch, voxel.at[0]) ^ seed) +
                    join(voxel.at[1], voxel.at[2]));
  }

  [[nodiscard]] __device__ __forceinline__ bool Holds(const VoxelWindow& window, uint64_t slot,
                                                      uint64_t hash, const Voxel& voxel) const {
    return (slot ^ hash) >> 32 == 0 &&
           window.Read(coordinates, static_cast<uint32_t>(slot)) == voxel;
  }

  // False for a repeat.
  __device__ __forceinline__ bool Insert(const VoxelWindow& window, const Voxel& voxel,
                                         int32_t index) const {
    const uint64_t hash = HashOf(voxel);
    for (uint64_t at = hash;; ++at) {
      const uint64_t held =
          Claim(&slots[at & mask], hash >> 32 << 32 | static_cast<uint32_t>(index));
      if (held == kEmpty) return true;
      if (Holds(window, held, hash, voxel)) return false;
    }
  }

  // -1 when it is not there.
  [[nodiscard]] __device__ __forceinline__ int32_t Find(const VoxelWindow& window,
                                                        const Voxel& voxel) const {
    const uint64_t hash = HashOf(voxel);
    for (uint64_t at = hash;; ++at) {
      const uint64_t held = slots[at & mask];
      if (held == kEmpty || Holds(window, held, hash, voxel)) return static_cast<int32_t>(held);
    }
  }
};

}  // namespace gridsnip::cuda

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/numeric/int128.h"
#include "gridsnip/kernels/voxels.h"

namespace gridsnip::cpu {

// Without the branches of `==`, which a search cannot predict.
inline bool SameVoxel(const Voxel& a, const Voxel& b) {
  return ((a.batch ^ b.batch) | (a.at[0] ^ b.at[0]) | (a.at[1] ^ b.at[1]) | (a.at[2] ^ b.at[2])) ==
         0;
}

// The numbers of voxels, in a chain for each hash. Cells that lie side by side have neighbouring
// hashes, so a row of a window reads one cache line.
class VoxelChains {
 public:
  static constexpr int32_t kEnd = -1;

  // The int32 values of storage that suit `count` voxels.
  static int64_t StorageFor(int64_t count) { return Heads(count) + count; }

  // `seed` is random, so that no fixed set of voxels is slow. It changes no result.
  VoxelChains(const VoxelWindow& window, const int32_t* coordinates, int32_t count, uint64_t seed,
              int32_t* storage)
      : window_(window),
        coordinates_(coordinates),
        count_(count),
        mask_(Heads(count) - 1),
        seeds_{seed, Scramble(seed)},
        heads_(storage),
        links_(storage + Heads(count)) {}

  // On this thread. Each chain runs from later voxels to earlier ones.
  void Fill() const {
    constexpr int32_t kAhead = 16;
    std::fill(heads_, links_, kEnd);
    const VoxelChains self = *this;
    for (int32_t number = 0; number < self.count_; ++number) {
      if (number < self.count_ - kAhead) __builtin_prefetch(self.Head(self.At(number + kAhead)));
      int32_t* head = self.Head(self.At(number));
      self.links_[number] = *head;
      *head = number;
    }
  }

  [[nodiscard]] int32_t* Head(const Voxel& voxel) const {
    constexpr int kRunBits = 8;
    const auto join = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
    const absl::uint128 product = absl::uint128{join(voxel.batch, voxel.at[0]) ^ seeds_[0]} *
                                  (join(voxel.at[1], voxel.at[2] >> kRunBits) ^ seeds_[1]);
    const uint64_t run = absl::Uint128High64(product) ^ absl::Uint128Low64(product);
    return heads_ + (((run * 0x9e3779b97f4a7c15 >> 32) + voxel.at[2]) & mask_);
  }

  [[nodiscard]] int32_t Next(int32_t number) const { return links_[number]; }
  [[nodiscard]] Voxel At(int32_t number) const { return window_.Read(coordinates_, number); }

  // The last voxel before `number` that has its coordinates, or kEnd.
  [[nodiscard]] int32_t EarlierTwin(int32_t number) const {
    int32_t other = Next(number);
    while (other != kEnd && At(other) != At(number)) other = Next(other);
    return other;
  }

 private:
  static int64_t Heads(int64_t count) { return std::bit_ceil<uint64_t>(4 * count); }

  VoxelWindow window_;
  const int32_t* coordinates_;
  int32_t count_;
  uint64_t mask_;
  uint64_t seeds_[2];
  int32_t* heads_;
  int32_t* links_;
};

}  // namespace gridsnip::cpu

#pragma once

#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "gridsnip/kernels/rulebook_plan.h"

namespace gridsnip::cpu {

// The cells that a few inputs feed, tap by tap. Each dimension in turn thins a list of the inputs,
// in loops that have no division and no branch to mispredict.
class Fanout {
 public:
  static constexpr int kMostInputs = 256;
  // Places among the inputs given.
  using Members = absl::Span<const int16_t>;

  Fanout(const RulebookPlan& plan, const int32_t* inputs, int64_t first, int count)
      : window_(plan.window), submanifold_(plan.submanifold), count_(count) {
    for (int i = 0; i < count; ++i) {
      const Voxel input = window_.Read(inputs, first + i);
      everyone_[i] = i;
      quotients_[i] = input;
      for (int d = 0; d < 3; ++d) {
        // A submanifold's coordinates may be any, so its padding waits for the 64 bits of `Thin`.
        if (submanifold_) break;
        const int32_t padded = input.at[d] + window_.padding[d];
        quotients_[i].at[d] = padded / window_.stride[d];
        remainders_[d][i] = padded % window_.stride[d];
      }
    }
  }

  // Calls `visit(tap, members, output_of)` for each tap below `taps`, with the inputs that feed a
  // cell through it. `output_of(member)` is that cell.
  template <typename Visit>
  void ForEachTap(int32_t taps, Visit visit) {
    const Extents kernel = window_.kernel;
    for (int32_t z = 0, tap = 0; tap < taps; ++z) {
      const Members plane = Thin(0, z, Members(everyone_, count_));
      for (int32_t y = 0; y < kernel[1] && tap < taps; ++y) {
        const Members row = Thin(1, y, plane);
        for (int32_t x = 0; x < kernel[2] && tap < taps; ++x, ++tap) {
          const Members members = Thin(2, x, row);
          visit(tap, members, [this, shift = shift_](int member) {
            const Voxel& from = quotients_[member];
            return Voxel{from.batch,
                         {from.at[0] - shift[0], from.at[1] - shift[1], from.at[2] - shift[2]}};
          });
        }
      }
    }
  }

 private:
  // Those of `members` that feed a cell through offset `k` of dimension `d`.
  Members Thin(int d, int32_t k, Members members) {
    const int32_t distance = k * window_.dilation[d];
    const int32_t shift =
        submanifold_ ? distance - window_.padding[d] : distance / window_.stride[d];
    const int32_t remainder = distance % window_.stride[d];
    const int64_t least = submanifold_ ? std::numeric_limits<int32_t>::min() : 0;
    const uint64_t cells = submanifold_ ? uint64_t{1} << 32 : window_.output_shape[d];
    shift_[d] = shift;
    size_t kept = 0;
    for (const int16_t member : members) {
      thinned_[d][kept] = member;
      const uint64_t cell = quotients_[member].at[d] - (shift + least);
      kept += (cell < cells) & (remainders_[d][member] == remainder);
    }
    return {thinned_[d], kept};
  }

  const VoxelWindow window_;
  const bool submanifold_;
  const int count_;
  Extents shift_ = {};
  // Of each padded input, divided by the stride.
  Voxel quotients_[kMostInputs];
  int32_t remainders_[3][kMostInputs] = {};
  int16_t everyone_[kMostInputs];
  int16_t thinned_[3][kMostInputs];
};

}  // namespace gridsnip::cpu

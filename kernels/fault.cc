#include "gridsnip/kernels/fault.h"

#include "gridsnip/core/status_macros.h"

namespace gridsnip {

absl::Status ToStatus(Fault fault) {
  switch (fault.problem) {
    case Problem::kNone:
      break;
    case Problem::kBadIndex:
      return Invalid("the index of region ", fault.index,
                     " is out of range; expected at least 0 and less than the number of sources");
    case Problem::kNotFinite:
      return Invalid("region ", fault.index, " holds NaN or infinity; expected finite numbers");
    case Problem::kTooLarge:
      return Invalid("region ", fault.index,
                     " is too large; expected a position and sides that fit in float32");
    case Problem::kTooManySamples:
      return PastLimit("region ", fault.index,
                       " is too large for automatic sampling at this size: ", "the limit is ",
                       kMaxSamplesEachWay, " samples per output pixel each way");
    case Problem::kBadCounts:
      return Invalid("counts has a negative element, or does not sum to the number of regions");
    case Problem::kBadRowSplit:
      return Invalid("row_splits is wrong at row ", fault.index,
                     "; expected it to start at 0, never fall and end at the number of values");
    case Problem::kBadNeighbour:
      return Invalid("neighbours has an element out of range under tap ", fault.index,
                     "; expected -1, or the number of a voxel");
    case Problem::kBadPairCount:
      return Invalid("counts[", fault.index, "] is negative, or more than pairs has room for");
    case Problem::kBadPair:
      return Invalid("a pair of tap ", fault.index, " names an input or an output out of range");
    case Problem::kRepeatedOutput:
      return Invalid("an output occurs twice under tap ", fault.index, "; expected at most once");
    case Problem::kVoxelOutside:
      return Invalid("voxel ", fault.index,
                     " has a batch index out of range, or lies outside spatial_shape");
    case Problem::kRepeatedVoxel:
      return Invalid("voxel ", fault.index, " has the coordinates of another; expected no repeats");
  }
  return absl::OkStatus();
}

}  // namespace gridsnip

#include "gridsnip/kernels/fault.h"

#include "gridsnip/core/status_macros.h"

namespace gridsnip {

absl::Status ToStatus(Fault fault) {
  switch (fault.problem) {
    case Problem::kNone:
      break;
    case Problem::kBadIndex:
      return Invalid("the index of region ", fault.region,
                     " is out of range; expected at least 0 and less than the number of sources");
    case Problem::kNotFinite:
      return Invalid("region ", fault.region, " holds NaN or infinity; expected finite numbers");
    case Problem::kTooLarge:
      return Invalid("region ", fault.region,
                     " is too large; expected a position and sides that fit in float32");
    case Problem::kTooManySamples:
      return PastLimit("region ", fault.region,
                       " is too large for automatic sampling at this size: ", "the limit is ",
                       kMaxSamplesEachWay, " samples per output pixel each way");
    case Problem::kBadCounts:
      return Invalid("counts has a negative element, or does not sum to the number of regions");
  }
  return absl::OkStatus();
}

}  // namespace gridsnip

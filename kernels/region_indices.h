// Which source each region belongs to.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace gridsnip {

// `[2,0,1]` gives `[0,0,2]`. INVALID_ARGUMENT unless the counts sum to `regions`.
absl::StatusOr<std::vector<int32_t>> CountsToIndices(absl::Span<const int64_t> counts,
                                                     int64_t regions);

// A private copy. INVALID_ARGUMENT unless there is one for each region, and each names a source.
absl::StatusOr<std::vector<int32_t>> CheckedIndices(absl::Span<const int64_t> indices,
                                                    int64_t regions, int64_t sources);

}  // namespace gridsnip

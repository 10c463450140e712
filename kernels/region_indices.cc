#include "gridsnip/kernels/region_indices.h"

#include "gridsnip/core/status_macros.h"

namespace gridsnip {

absl::StatusOr<std::vector<int32_t>> CountsToIndices(absl::Span<const int64_t> counts,
                                                     int64_t regions) {
  int64_t total = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < 0 || __builtin_add_overflow(total, counts[i], &total)) {
      return Invalid("counts[", i, "] is ", counts[i], "; expected 0 to ", regions);
    }
  }
  if (total != regions) {
    return Invalid("counts sum to ", total, "; expected the number of regions, ", regions);
  }
  std::vector<int32_t> indices;
  indices.reserve(regions);
  for (size_t i = 0; i < counts.size(); ++i) {
    indices.insert(indices.end(), counts[i], static_cast<int32_t>(i));
  }
  return indices;
}

absl::StatusOr<std::vector<int32_t>> CheckedIndices(absl::Span<const int64_t> indices,
                                                    int64_t regions, int64_t sources) {
  if (std::ssize(indices) != regions) {
    return Invalid("indices has ", indices.size(), " elements; expected one for each of ", regions,
                   " regions");
  }
  std::vector<int32_t> checked(regions);
  for (int64_t i = 0; i < regions; ++i) {
    const int64_t index = indices[i];
    if (index < 0 || index >= sources) {
      return Invalid("indices[", i, "] is ", index, "; expected 0 to ", sources - 1);
    }
    checked[i] = static_cast<int32_t>(index);
  }
  return checked;
}

}  // namespace gridsnip

#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/status/status.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {

// Going past one is RESOURCE_EXHAUSTED. The message names the server flag noted here.
struct WorkLimits {
  int64_t max_regions = 1'000'000;               // --max-regions; points do not count
  int64_t max_samples = int64_t{1} << 33;        // --max-samples
  int64_t max_multiply_adds = int64_t{1} << 41;  // --max-multiply-adds
  int64_t max_output_bytes = int64_t{1} << 29;   // --max-reply-bytes
};

// For a caller whose own memory is the only limit.
inline constexpr WorkLimits kNoLimits = [] {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  return WorkLimits{kMost, kMost, kMost, kMost};
}();

inline absl::Status CheckReplySize(std::string_view what, int64_t bytes, const WorkLimits& limits) {
  if (bytes <= limits.max_output_bytes) return absl::OkStatus();
  return PastLimit(what, " would take ", bytes, " bytes; the limit is ", limits.max_output_bytes,
                   " (--max-reply-bytes)");
}

// For things that kernels number in 32 bits.
inline absl::Status CheckCount(std::string_view what, int64_t count) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (count <= kMost) return absl::OkStatus();
  return PastLimit("there are ", count, " ", what, "; the limit is ", kMost);
}

// Of a sparse convolution's kernel, along one dimension and in all.
inline constexpr int64_t kMaxKernelSize = 1 << 10;
inline constexpr int64_t kMaxKernelTaps = 1 << 15;

}  // namespace gridsnip

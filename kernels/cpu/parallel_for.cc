#include "gridsnip/kernels/cpu/parallel_for.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>

namespace gridsnip::cpu {

void TbbParallelFor(int64_t count, RangeBody body) {
  using Range = tbb::blocked_range<int64_t>;
  tbb::parallel_for(Range(0, count), [&](const Range& range) { body(range.begin(), range.end()); });
}

}  // namespace gridsnip::cpu

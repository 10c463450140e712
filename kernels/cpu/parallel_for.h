#pragma once

#include <cstdint>

#include "gridsnip/core/parallel_for.h"

namespace gridsnip::cpu {

// On the calling thread's TBB arena.
void TbbParallelFor(int64_t count, RangeBody body);

}  // namespace gridsnip::cpu

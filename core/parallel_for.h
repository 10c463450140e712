#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace gridsnip {

using RangeBody = absl::FunctionRef<void(int64_t begin, int64_t end)>;

// Calls `body` on ranges that together cover [0, count), and returns when all are done. Callers
// with a thread pool of their own pass that, so that two pools do not fight over the cores.
using ParallelFor = absl::FunctionRef<void(int64_t count, RangeBody body)>;

inline void SerialFor(int64_t count, RangeBody body) { body(0, count); }

}  // namespace gridsnip

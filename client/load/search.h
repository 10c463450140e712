#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace gridsnip::load {

// The highest rate that `holds`, to within 5%, if those below it hold too. Doubles or halves from
// `first`, then bisects. 0 if none does, down to 1/64 of `first`. Tries at most 16 rates.
absl::StatusOr<double> SearchRate(double first,
                                  absl::FunctionRef<absl::StatusOr<bool>(double rate)> holds);

}  // namespace gridsnip::load

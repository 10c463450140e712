#pragma once

#include "absl/types/span.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip {

// A tensor of the floating `type`, with each of `values` rounded once, to nearest.
Tensor RoundedTensor(ElementType type, Shape shape, absl::Span<const double> values);

}  // namespace gridsnip

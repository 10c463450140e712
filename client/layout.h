#pragma once

#include <vector>

#include "absl/status/status.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip {

// Gives a layout to each source tensor that has none. An image whose first or last dimension, but
// not both, is at most 4 has its channels there. One of rank 2 follows the other sources, or is
// channels-last. Any other shape is INVALID_ARGUMENT.
absl::Status InferLayouts(std::vector<Source>& sources);

}  // namespace gridsnip

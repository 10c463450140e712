#pragma once

#include <vector>

#include "gridsnip/proto/calls.h"

namespace gridsnip::command {

// Each crop of a reply at its valid size, in `layout`: [H,W,C] or [C,H,W]. None for points.
std::vector<Tensor> SplitCrops(const SampleReply& reply, Layout layout);

}  // namespace gridsnip::command

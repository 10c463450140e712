// Only programs that include this need libtorch.
#pragma once

#include <c10/core/ScalarType.h>

#include <array>

#include "gridsnip/core/element_type.h"

namespace gridsnip {

// In the order of ElementType.
inline constexpr std::array kTorchTypes = {
    at::kByte, at::kUInt16, at::kHalf,  at::kBFloat16, at::kFloat,  at::kDouble, at::kInt,
    at::kLong, at::kChar,   at::kShort, at::kUInt32,   at::kUInt64, at::kBool};
static_assert(kTorchTypes.size() == EnumNames(ElementType{}).size());

}  // namespace gridsnip

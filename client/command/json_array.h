#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::command {

// Nested JSON arrays of numbers, as a float64 tensor. An error names the line or the element.
absl::StatusOr<Tensor> ParseJsonArray(std::string_view text);

}  // namespace gridsnip::command

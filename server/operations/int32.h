// Private int32 copies of tensors that are int32 or int64. INVALID_ARGUMENT names an element of
// `what` that does not fit.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::server {

// `to` has room for every element.
absl::Status CopyAsInt32(std::string_view what, const Tensor& tensor, int32_t* to);

absl::StatusOr<std::vector<int32_t>> Int32Values(std::string_view what, const Tensor& tensor);

}  // namespace gridsnip::server

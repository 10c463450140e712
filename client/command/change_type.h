// Numbers in another element type. A floating type rounds them. One that is out of range, or is a
// fraction for an integer type, is INVALID_ARGUMENT.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/command/files.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::command {

// `tensor` was read from `path`, which an error names.
absl::StatusOr<Tensor> ChangeType(const Path& path, const Tensor& tensor, ElementType type);

// A tensor of one dimension. Integers keep all of their 64 bits.
absl::StatusOr<Tensor> ParseElements(const std::vector<std::string>& texts, ElementType type);

}  // namespace gridsnip::command

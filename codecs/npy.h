// NumPy's .npy files.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::codecs {

inline constexpr std::string_view kNpySignature = "\x93NUMPY";

// Reads any byte order, memory order and header version, and shares the file's bytes where it can.
absl::StatusOr<Tensor> DecodeNpy(const absl::Cord& file);

// Shares the tensor's bytes. NumPy has no bfloat16, so that is widened to float32.
absl::StatusOr<absl::Cord> EncodeNpy(const Tensor& tensor);

}  // namespace gridsnip::codecs

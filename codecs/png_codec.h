#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "gridsnip/codecs/decoder.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::codecs {

inline constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

std::unique_ptr<Decoder> MakePngDecoder(std::string_view file);

// `image` is uint8 or uint16 [H,W,C]: gray, gray with alpha, RGB or RGBA.
absl::StatusOr<std::string> EncodePng(const Tensor& image);

}  // namespace gridsnip::codecs

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "gridsnip/codecs/decoder.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::codecs {

inline constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";

std::unique_ptr<Decoder> MakeJpegDecoder(std::string_view file);

// `image` is uint8 [H,W,3], in RGB. `quality` is from 1 to 100.
absl::StatusOr<std::string> EncodeJpeg(const Tensor& image, int quality);

}  // namespace gridsnip::codecs

// The meanings that a decoded pixel's channels can have, and conversion between them.
#pragma once

#include <cstdint>

#include "gridsnip/core/image_options.h"

namespace gridsnip::codecs {

enum class PixelFormat : uint8_t {
  kGray,
  kGrayAlpha,
  kRgb,
  kBgr,
  kRgba,
  kCmyk,          // 0 is no ink.
  kInvertedCmyk,  // 255 is no ink, as in JPEG files.
};

int Channels(PixelFormat format);

// What `mode` asks for, of an image that is stored as `stored`.
PixelFormat WantedFormat(PixelFormat stored, ColorMode mode);

// Converts `count` 8-bit pixels to the wanted format, which differs from `stored`.
void ConvertPixels(PixelFormat stored, const ImageOptions& options, const uint8_t* input,
                   int64_t count, uint8_t* output);

}  // namespace gridsnip::codecs

#include "gridsnip/codecs/pixel_format.h"

#include <algorithm>
#include <array>

namespace gridsnip::codecs {
namespace {

using Rgb = std::array<uint8_t, 3>;

uint8_t Blend(unsigned front, unsigned back, unsigned opacity) {
  return (front * opacity + back * (255 - opacity) + 127) / 255;
}

Rgb Blend(Rgb front, Rgb back, uint8_t opacity) {
  return {Blend(front[0], back[0], opacity), Blend(front[1], back[1], opacity),
          Blend(front[2], back[2], opacity)};
}

// The weights of ITU-R BT.601, which are also JPEG's.
uint8_t Luma(Rgb color) {
  return (299U * color[0] + 587U * color[1] + 114U * color[2] + 500) / 1000;
}

// `color_of` gives the colour of the pixel at an index.
template <typename ColorOf>
void WritePixels(ColorMode mode, int64_t count, uint8_t* output, ColorOf color_of) {
  if (mode == ColorMode::kGray) {
    for (int64_t i = 0; i < count; ++i) output[i] = Luma(color_of(i));
    return;
  }
  const int red = mode == ColorMode::kBgr ? 2 : 0;
  for (int64_t i = 0; i < count; ++i, output += 3) {
    const Rgb color = color_of(i);
    output[red] = color[0];
    output[1] = color[1];
    output[2 - red] = color[2];
  }
}

}  // namespace

int Channels(PixelFormat format) {
  switch (format) {
    case PixelFormat::kGray:
      return 1;
    case PixelFormat::kGrayAlpha:
      return 2;
    case PixelFormat::kRgb:
    case PixelFormat::kBgr:
      return 3;
    default:
      return 4;
  }
}

PixelFormat WantedFormat(PixelFormat stored, ColorMode mode) {
  switch (mode) {
    case ColorMode::kRgb:
      return PixelFormat::kRgb;
    case ColorMode::kBgr:
      return PixelFormat::kBgr;
    case ColorMode::kGray:
      return PixelFormat::kGray;
    default:
      return stored == PixelFormat::kInvertedCmyk ? PixelFormat::kCmyk : stored;
  }
}

void ConvertPixels(PixelFormat stored, const ImageOptions& options, const uint8_t* input,
                   int64_t count, uint8_t* output) {
  if (WantedFormat(stored, options.color_mode) == PixelFormat::kCmyk) {
    std::transform(input, input + 4 * count, output, [](uint8_t value) { return 255 - value; });
    return;
  }
  const Rgb background = options.background;
  const auto write = [&](auto color_of) {
    WritePixels(options.color_mode, count, output, color_of);
  };
  const auto gray_at = [input](int64_t at) { return Rgb{input[at], input[at], input[at]}; };
  const auto color_at = [input](int64_t at) {
    return Rgb{input[at], input[at + 1], input[at + 2]};
  };
  switch (stored) {
    case PixelFormat::kGray:
      return write(gray_at);
    case PixelFormat::kGrayAlpha:
      return write([=](int64_t i) { return Blend(gray_at(2 * i), background, input[2 * i + 1]); });
    case PixelFormat::kRgba:
      return write([=](int64_t i) { return Blend(color_at(4 * i), background, input[4 * i + 3]); });
    case PixelFormat::kInvertedCmyk:
      return write([=](int64_t i) { return Blend(color_at(4 * i), Rgb{}, input[4 * i + 3]); });
    default:  // RGB: decoders give BGR only where it is wanted, and CMYK only inverted.
      return write([=](int64_t i) { return color_at(3 * i); });
  }
}

}  // namespace gridsnip::codecs

// How an encoded source image becomes pixels. docs/images.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gridsnip {

// The first three give uint8 and no alpha; kUnchanged keeps the stored channels and depth.
enum class ColorMode : uint8_t { kRgb, kBgr, kGray, kUnchanged };

constexpr std::array<std::string_view, 4> EnumNames(ColorMode) {
  return {"rgb", "bgr", "gray", "unchanged"};
}

struct ImageOptions {
  ColorMode color_mode = ColorMode::kRgb;
  // What shows through transparent pixels: red, green and blue, in that order in every mode.
  std::array<uint8_t, 3> background = {255, 255, 255};
};

}  // namespace gridsnip

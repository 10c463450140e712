// Just enough drawing for a contact sheet.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gridsnip/core/sample_options.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::command {

using Color = std::array<uint8_t, 3>;

// In continuous pixel coordinates.
struct Point {
  double x = 0;
  double y = 0;
};

class Picture {
 public:
  Picture(Size size, Color color);

  // Makes [H,W,C] arrays visible: the first three channels as RGB, or else the first as gray.
  // Floating values are stretched, all alike, from the least to the greatest.
  static std::vector<Picture> Of(const std::vector<Tensor>& images);

  [[nodiscard]] Size size() const { return size_; }

  // `other` has to fit.
  void Paste(const Picture& other, int64_t left, int64_t top);

  // Antialiased, and clipped to the picture.
  void DrawLine(Point from, Point to, Color color);

  // As uint8 [H,W,3].
  Tensor ToTensor() &&;

 private:
  uint8_t* PixelAt(int64_t x, int64_t y) { return &pixels_[3 * (y * size_.width + x)]; }

  Size size_;
  std::vector<uint8_t> pixels_;
};

}  // namespace gridsnip::command

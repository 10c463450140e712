#include "gridsnip/client/command/picture.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace gridsnip::command {
namespace {

// The values that show as black and as white.
std::pair<double, double> VisibleRange(const std::vector<Tensor>& images) {
  if (images.empty() || images[0].type == ElementType::kUint8) return {0, 255};
  if (images[0].type == ElementType::kUint16) return {0, 65535};
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (const Tensor& image : images) {
    for (const double value : image.Values<double>()) {
      if (!std::isfinite(value)) continue;
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
  }
  return {least, greatest};
}

// NaN becomes 0.
double Clamp(double value, double most) { return value > 0 ? std::min(value, most) : 0; }

double DistanceToLine(Point point, Point from, Point to) {
  const Point line = {to.x - from.x, to.y - from.y};
  const Point offset = {point.x - from.x, point.y - from.y};
  const double along =
      Clamp((offset.x * line.x + offset.y * line.y) / (line.x * line.x + line.y * line.y), 1);
  return std::hypot(offset.x - along * line.x, offset.y - along * line.y);
}

}  // namespace

Picture::Picture(Size size, Color color) : size_(size), pixels_(3 * size.height * size.width) {
  for (size_t i = 0; i < pixels_.size(); ++i) pixels_[i] = color[i % 3];
}

std::vector<Picture> Picture::Of(const std::vector<Tensor>& images) {
  const auto [black, white] = VisibleRange(images);
  std::vector<Picture> pictures;
  for (const Tensor& image : images) {
    const int64_t channels = image.shape[2];
    const std::vector<double> values = image.Values<double>();
    Picture& picture = pictures.emplace_back(Size{image.shape[0], image.shape[1]}, Color{});
    for (int64_t i = 0; channels > 0 && i < std::ssize(picture.pixels_); ++i) {
      const double value = values[i / 3 * channels + (channels >= 3 ? i % 3 : 0)];
      picture.pixels_[i] = std::lround(Clamp(255 * (value - black) / (white - black), 255));
    }
  }
  return pictures;
}

void Picture::Paste(const Picture& other, int64_t left, int64_t top) {
  const int64_t row_bytes = 3 * other.size_.width;
  for (int64_t y = 0; y < other.size_.height; ++y) {
    std::copy_n(other.pixels_.data() + y * row_bytes, row_bytes, PixelAt(left, top + y));
  }
}

void Picture::DrawLine(Point from, Point to, Color color) {
  constexpr double kReach = 1.5;  // Half the line's thickness, and half a pixel to fade over.
  const auto span = [](double a, double b, int64_t size) {
    return std::pair<int64_t, int64_t>(Clamp(std::min(a, b) - kReach, size),
                                       Clamp(std::max(a, b) + kReach + 1, size));
  };
  const auto [left, right] = span(from.x, to.x, size_.width);
  const auto [top, bottom] = span(from.y, to.y, size_.height);
  for (int64_t y = top; y < bottom; ++y) {
    for (int64_t x = left; x < right; ++x) {
      const double cover = Clamp(kReach - DistanceToLine({x + 0.5, y + 0.5}, from, to), 1);
      uint8_t* pixel = PixelAt(x, y);
      for (int c = 0; c < 3; ++c) pixel[c] = std::lround(pixel[c] + cover * (color[c] - pixel[c]));
    }
  }
}

Tensor Picture::ToTensor() && {
  return Tensor::Of({size_.height, size_.width, 3}, std::move(pixels_));
}

}  // namespace gridsnip::command

// Turning stored pixels upright by their EXIF orientation.
#pragma once

#include <cstdint>
#include <string_view>

#include "gridsnip/core/sample_options.h"

namespace gridsnip::codecs {

// What starts the EXIF segment of a JPEG file.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

// The upright image is the stored one transposed, and then mirrored.
struct Orientation {
  bool transposed = false;
  bool mirrored_x = false;
  bool mirrored_y = false;

  bool operator==(const Orientation&) const = default;

  [[nodiscard]] Size UprightSize(Size stored) const {
    return transposed ? Size{stored.width, stored.height} : stored;
  }
};

// Metadata that is missing or damaged leaves an image as it is stored.
Orientation ReadOrientation(std::string_view exif);

// Some consecutive rows of a stored image.
struct Band {
  const uint8_t* pixels = nullptr;
  int64_t first_row = 0;
  int64_t rows = 0;
};

// Copies `band` to its place in the upright `image`.
void PlaceBand(Orientation orientation, Size stored, int pixel_bytes, Band band, uint8_t* image);

}  // namespace gridsnip::codecs

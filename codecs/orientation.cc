#include "gridsnip/codecs/orientation.h"

#include <libexif/exif-data.h>

#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace gridsnip::codecs {
namespace {

// By the tag's value, from 1.
constexpr std::array<Orientation, 8> kOrientations = {{
    {},
    {.mirrored_x = true},
    {.mirrored_x = true, .mirrored_y = true},
    {.mirrored_y = true},
    {.transposed = true},
    {.transposed = true, .mirrored_x = true},
    {.transposed = true, .mirrored_x = true, .mirrored_y = true},
    {.transposed = true, .mirrored_y = true},
}};

// libexif reads no more than one JPEG segment can hold.
constexpr size_t kMostExifBytes = 65535;

// One direction of a copy, with its steps in pixels.
struct Axis {
  int64_t count;
  int64_t input_step;
  int64_t output_step;
};

template <typename PixelBytes>
void CopyPixels(Axis outer, Axis inner, PixelBytes pixel_bytes, const uint8_t* input,
                uint8_t* output) {
  const int64_t size = pixel_bytes;
  for (int64_t i = 0; i < outer.count; ++i) {
    for (int64_t j = 0; j < inner.count; ++j) {
      std::memcpy(output + (i * outer.output_step + j * inner.output_step) * size,
                  input + (i * outer.input_step + j * inner.input_step) * size, size);
    }
  }
}

}  // namespace

Orientation ReadOrientation(std::string_view exif) {
  if (exif.empty()) return {};
  // PNG files should not have the prefix, but some do.
  const std::string segment =
      absl::StrCat(kExifPrefix, absl::StripPrefix(exif, kExifPrefix).substr(0, kMostExifBytes));
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(segment.data()),
                              segment.size()),
      exif_data_unref);
  if (data == nullptr) return {};
  // The other directories describe the thumbnail and the camera.
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr) return {};
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  uint32_t value = 0;
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) {
    value = exif_get_short(entry->data, order);
  } else if (entry->format == EXIF_FORMAT_LONG && entry->size >= 4) {
    value = exif_get_long(entry->data, order);
  }
  return value >= 1 && value <= kOrientations.size() ? kOrientations[value - 1] : Orientation{};
}

void PlaceBand(Orientation orientation, Size stored, int pixel_bytes, Band band, uint8_t* image) {
  const Size upright = orientation.UprightSize(stored);
  const int64_t x_step = orientation.mirrored_x ? -1 : 1;
  const int64_t y_step = orientation.mirrored_y ? -upright.width : upright.width;
  const int64_t origin = (orientation.mirrored_x ? upright.width - 1 : 0) +
                         (orientation.mirrored_y ? (upright.height - 1) * upright.width : 0);
  Axis outer = {band.rows, stored.width, orientation.transposed ? x_step : y_step};
  Axis inner = {stored.width, 1, orientation.transposed ? y_step : x_step};
  uint8_t* output = image + (origin + band.first_row * outer.output_step) * pixel_bytes;
  // The inner loop writes neighbours, so that each cache line of the image is visited once.
  if (orientation.transposed) std::swap(outer, inner);
  if (pixel_bytes == 3) {
    // Photos. A constant size spares a call for each pixel.
    CopyPixels(outer, inner, std::integral_constant<int, 3>(), band.pixels, output);
  } else {
    CopyPixels(outer, inner, pixel_bytes, band.pixels, output);
  }
}

}  // namespace gridsnip::codecs

// Writes the kinds of image file that gridsnip reads but does not write.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gridsnip/core/sample_options.h"

namespace gridsnip::testing {

using Bytes = std::vector<uint8_t>;

Bytes RandomBytes(int64_t count);

// A TIFF block whose only entry is the orientation.
std::string Exif(int orientation, bool big_endian = false);

struct PngSpec {
  Size size;
  int color_type = 0;
  int bit_depth = 8;
  // The rows, as the format packs them.
  Bytes rows;
  bool interlaced = false;
  Bytes palette;
  Bytes palette_alpha;
};

std::string MakePng(PngSpec spec);

// `png` with a new chunk ahead of the first one named `before`.
std::string WithChunk(std::string png, std::string_view before, std::string_view name,
                      std::string_view data);

enum class JpegColors : uint8_t { kGray, kYCbCr, kCmyk, kYcck };

struct JpegSpec {
  Size size;
  JpegColors colors = JpegColors::kYCbCr;
  // Gray, RGB or inverted CMYK.
  Bytes pixels;
  bool progressive = false;
  // Progressive, with a scan for each coefficient of each component.
  bool many_scans = false;
  int restart_rows = 0;
  int quality = 100;
  // 4:2:0 in place of 4:4:4.
  bool subsampled = false;
};

std::string MakeJpeg(JpegSpec spec);

// `jpeg` with an APP1 segment first.
std::string WithApp1(std::string jpeg, std::string_view data);

}  // namespace gridsnip::testing

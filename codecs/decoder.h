// What each file format provides. Colour conversion and orientation are built on top of it.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gridsnip/codecs/pixel_format.h"
#include "gridsnip/core/element_type.h"
#include "gridsnip/core/image_options.h"
#include "gridsnip/core/parallel_for.h"
#include "gridsnip/core/sample_options.h"

namespace gridsnip::codecs {

// The rows that a decoder will give.
struct StoredImage {
  Size size;
  PixelFormat format = PixelFormat::kRgb;
  ElementType type = ElementType::kUint8;
  // Whether all rows have to be read in one call.
  bool interlaced = false;
  // Part of the file; empty when it has none.
  std::string_view exif;
  // What the format's library will allocate.
  int64_t scratch_bytes = 0;

  [[nodiscard]] int64_t RowBytes() const {
    return size.width * Channels(format) * ElementSize(type);
  }
};

// Reads one file, which outlives it. It is of no use after a failure.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Called once, first. The rows are 8-bit unless `mode` is kUnchanged, and already in that mode
  // where the format's library gives it for nothing.
  virtual absl::StatusOr<StoredImage> ReadHeader(ColorMode mode) = 0;

  // After the header and before any row: see `IsPlainJpeg`.
  [[nodiscard]] virtual bool HasOneFlawlessScan(ParallelFor /*parallel_for*/) const {
    return false;
  }

  // Writes the next `count` rows, back to back.
  virtual absl::Status ReadRows(int64_t count, uint8_t* rows) = 0;
};

}  // namespace gridsnip::codecs

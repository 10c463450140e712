// Decodes JPEG and PNG files in two steps, so that a caller can refuse or budget for an image
// before anything large is allocated. Both steps are thread-safe, and run on the calling thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/core/element_type.h"
#include "gridsnip/core/image_options.h"
#include "gridsnip/core/parallel_for.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::codecs {

// What decoding will give. Sides are from 1 to 2^24, so that no product of these fields overflows.
struct ImageHeader {
  // After the EXIF orientation is applied.
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  // uint8, or uint16 for a 16-bit PNG under ColorMode::kUnchanged.
  ElementType type = ElementType::kUint8;
  // About the most that DecodeImage allocates for itself while it runs.
  int64_t scratch_bytes = 0;

  [[nodiscard]] int64_t PixelBytes() const { return height * width * channels * ElementSize(type); }
};

// Whether `file` starts as a JPEG or a PNG does.
bool IsEncodedImage(std::string_view file);

// INVALID_ARGUMENT, naming the cause, for another format or a damaged header.
absl::StatusOr<ImageHeader> ReadImageHeader(std::string_view file, const ImageOptions& options);

// Whether `file` is the kind that any decoder reads alike: an upright, gray or YCbCr JPEG with one
// Huffman scan, every code of which is valid. This reads the whole file.
bool IsPlainJpeg(std::string_view file, ParallelFor parallel_for = SerialFor);

// Writes the upright image, as [height,width,channels], over all of `pixels`, which has the
// header's PixelBytes() and is aligned for its type. INVALID_ARGUMENT, naming the cause, for a
// truncated or corrupt file; `pixels` must then not be used.
absl::Status DecodeImage(std::string_view file, const ImageOptions& options,
                         absl::Span<std::byte> pixels);

// Both steps, into new memory, for a file whose size needs no limit.
absl::StatusOr<Tensor> DecodeImage(std::string_view file, const ImageOptions& options);

}  // namespace gridsnip::codecs

#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/core/image_options.h"
#include "gridsnip/server/memory/block.h"

namespace gridsnip::server {

// kAuto is the card's JPEG hardware if it has that, else kCuda.
enum class JpegBackend : uint8_t { kAuto, kCuda, kCpu };

constexpr std::array<std::string_view, 3> EnumNames(JpegBackend) { return {"auto", "cuda", "cpu"}; }

struct Jpeg {
  // Flat.
  absl::Cord file;
  codecs::ImageHeader header;
  ImageOptions options;
  // On the GPU.
  Block pixels;
};

// Decodes the files of many requests together, straight into a GPU's memory. Thread-safe.
class JpegDecoder {
 public:
  // Gets a status for each file: INVALID_ARGUMENT for a damaged one, or a failure of the device.
  using Done = absl::AnyInvocable<void(std::vector<absl::Status>) &&>;

  virtual ~JpegDecoder() = default;
  [[nodiscard]] virtual std::string_view name() const = 0;

  // Depends on the file and its options alone, never on load. `jpeg.pixels` is not read.
  [[nodiscard]] virtual bool Accepts(const Jpeg& jpeg) const = 0;
  // There is at least one, and each was accepted. `done` is called on a thread of the decoder.
  virtual void Decode(std::vector<Jpeg> jpegs, Done done) = 0;
};

}  // namespace gridsnip::server

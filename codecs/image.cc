#include "gridsnip/codecs/image.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "gridsnip/codecs/decoder.h"
#include "gridsnip/codecs/jpeg_codec.h"
#include "gridsnip/codecs/orientation.h"
#include "gridsnip/codecs/pixel_format.h"
#include "gridsnip/codecs/png_codec.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::codecs {
namespace {

// Rows that need converting or turning are handled this many at a time, while they are in cache.
constexpr int64_t kBandRows = 32;

// A file whose header has been read, and the steps from its rows to the wanted pixels.
class OpenImage {
 public:
  static absl::StatusOr<OpenImage> Open(std::string_view file, const ImageOptions& options) {
    if (file.empty()) return Invalid("the image is empty; expected a JPEG or PNG file");
    if (!IsEncodedImage(file)) {
      return Invalid("the image starts with \"", absl::CHexEscape(file.substr(0, 12)),
                     "\"; expected a JPEG or PNG file");
    }
    std::unique_ptr<Decoder> decoder =
        file.starts_with(kJpegSignature) ? MakeJpegDecoder(file) : MakePngDecoder(file);
    GRIDSNIP_ASSIGN_OR_RETURN(const StoredImage stored, decoder->ReadHeader(options.color_mode));
    return OpenImage(std::move(decoder), stored, options);
  }

  [[nodiscard]] ImageHeader Header() const {
    const Size size = orientation_.UprightSize(stored_.size);
    return {size.height, size.width, Channels(format_), stored_.type,
            stored_.scratch_bytes + StoredBandBytes() + ConvertedBandBytes()};
  }

  [[nodiscard]] bool IsPlainJpeg(ParallelFor parallel_for) const {
    return !Turns() && decoder_->HasOneFlawlessScan(parallel_for);
  }

  absl::Status Decode(uint8_t* pixels) {
    const auto [height, width] = stored_.size;
    if (!Converts() && !Turns()) return decoder_->ReadRows(height, pixels);
    std::vector<uint8_t> stored_band(StoredBandBytes());
    std::vector<uint8_t> converted_band(ConvertedBandBytes());
    for (int64_t y = 0; y < height; y += BandRows()) {
      Band band = {stored_band.data(), y, std::min(BandRows(), height - y)};
      GRIDSNIP_RETURN_IF_ERROR(decoder_->ReadRows(band.rows, stored_band.data()));
      if (Converts()) {
        uint8_t* converted = Turns() ? converted_band.data() : pixels + y * width * PixelBytes();
        ConvertPixels(stored_.format, options_, band.pixels, band.rows * width, converted);
        band.pixels = converted;
      }
      if (Turns()) PlaceBand(orientation_, stored_.size, PixelBytes(), band, pixels);
    }
    return absl::OkStatus();
  }

 private:
  OpenImage(std::unique_ptr<Decoder> decoder, const StoredImage& stored,
            const ImageOptions& options)
      : decoder_(std::move(decoder)),
        stored_(stored),
        options_(options),
        format_(WantedFormat(stored.format, options.color_mode)),
        orientation_(ReadOrientation(stored.exif)) {}

  [[nodiscard]] bool Converts() const { return format_ != stored_.format; }
  [[nodiscard]] bool Turns() const { return orientation_ != Orientation{}; }
  [[nodiscard]] int PixelBytes() const { return Channels(format_) * ElementSize(stored_.type); }

  [[nodiscard]] int64_t BandRows() const {
    return stored_.interlaced ? stored_.size.height : std::min(kBandRows, stored_.size.height);
  }
  [[nodiscard]] int64_t StoredBandBytes() const {
    return Converts() || Turns() ? BandRows() * stored_.RowBytes() : 0;
  }
  [[nodiscard]] int64_t ConvertedBandBytes() const {
    return Converts() && Turns() ? BandRows() * stored_.size.width * PixelBytes() : 0;
  }

  std::unique_ptr<Decoder> decoder_;
  StoredImage stored_;
  ImageOptions options_;
  PixelFormat format_;
  Orientation orientation_;
};

}  // namespace

bool IsEncodedImage(std::string_view file) {
  return file.starts_with(kJpegSignature) || file.starts_with(kPngSignature);
}

absl::StatusOr<ImageHeader> ReadImageHeader(std::string_view file, const ImageOptions& options) {
  GRIDSNIP_ASSIGN_OR_RETURN(const OpenImage image, OpenImage::Open(file, options));
  return image.Header();
}

bool IsPlainJpeg(std::string_view file, ParallelFor parallel_for) {
  const absl::StatusOr<OpenImage> image = OpenImage::Open(file, {});
  return image.ok() && image->IsPlainJpeg(parallel_for);
}

absl::Status DecodeImage(std::string_view file, const ImageOptions& options,
                         absl::Span<std::byte> pixels) {
  GRIDSNIP_ASSIGN_OR_RETURN(OpenImage image, OpenImage::Open(file, options));
  if (const int64_t needed = image.Header().PixelBytes();
      std::cmp_not_equal(pixels.size(), needed)) {
    return absl::InternalError(
        absl::StrCat("an image of ", needed, " bytes was given a buffer of ", pixels.size()));
  }
  return image.Decode(reinterpret_cast<uint8_t*>(pixels.data()));
}

absl::StatusOr<Tensor> DecodeImage(std::string_view file, const ImageOptions& options) {
  GRIDSNIP_ASSIGN_OR_RETURN(OpenImage image, OpenImage::Open(file, options));
  const ImageHeader header = image.Header();
  std::vector<uint8_t> pixels(header.PixelBytes());
  GRIDSNIP_RETURN_IF_ERROR(image.Decode(pixels.data()));
  Tensor tensor = Tensor::Of({header.height, header.width, header.channels}, std::move(pixels));
  tensor.type = header.type;
  return tensor;
}

}  // namespace gridsnip::codecs

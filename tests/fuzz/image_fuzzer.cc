// An input is a JPEG or PNG file, and then a byte that chooses the colour mode.
#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <cstddef>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/tests/codecs/image_files.h"
#include "gridsnip/tests/fuzz/fuzzer.h"

namespace gridsnip::fuzz {
namespace {

using testing::JpegColors;
using testing::RandomBytes;
using Pixels = std::vector<std::byte>;

constexpr int64_t kMostPixels = 1 << 13;
// Higher than the band of rows that is turned at a time.
constexpr Size kSize = {35, 3};

std::vector<std::string> Jpegs() {
  const auto pixels = [](int channels) {
    return RandomBytes(kSize.height * kSize.width * channels);
  };
  std::vector<std::string> files;
  for (testing::JpegSpec spec : std::vector<testing::JpegSpec>{
           {.colors = JpegColors::kGray, .pixels = pixels(1)},
           {.pixels = pixels(3), .restart_rows = 1},
           {.pixels = pixels(3), .progressive = true, .subsampled = true},
           {.colors = JpegColors::kCmyk, .pixels = pixels(4)},
           {.colors = JpegColors::kYcck, .pixels = pixels(4)}}) {
    spec.size = kSize;
    spec.quality = 20;
    const std::string file = testing::MakeJpeg(spec);
    const std::string exif = testing::Exif(2 + files.size() / 2, /*big_endian=*/spec.subsampled);
    files.push_back(file);
    files.push_back(testing::WithApp1(file, absl::StrCat("Exif", std::string(2, '\0'), exif)));
  }
  return files;
}

std::vector<std::string> Pngs() {
  std::vector<std::string> files;
  for (const auto& [color_type, channels] : {std::pair{PNG_COLOR_TYPE_GRAY, 1},
                                             {PNG_COLOR_TYPE_GRAY_ALPHA, 2},
                                             {PNG_COLOR_TYPE_RGB, 3},
                                             {PNG_COLOR_TYPE_RGB_ALPHA, 4}}) {
    for (const int depth : {8, 16}) {
      const std::string file = testing::MakePng(
          {kSize, color_type, depth, RandomBytes(kSize.height * kSize.width * channels * depth / 8),
           /*interlaced=*/channels == 3});
      files.push_back(testing::WithChunk(file, depth == 8 ? "IDAT" : "IEND", "eXIf",
                                         testing::Exif(1 + files.size())));
    }
  }
  files.push_back(testing::MakePng({kSize, PNG_COLOR_TYPE_PALETTE, 2, RandomBytes(kSize.height),
                                    false, RandomBytes(12), RandomBytes(3)}));
  return files;
}

// A changed chunk would otherwise never be read.
void MendChecksums(std::vector<uint8_t>& png) {
  for (size_t at = 8; at + 12 <= png.size();) {
    const size_t length = png_get_uint_32(&png[at]);
    if (length > png.size() - at - 12) return;
    png_save_uint_32(&png[at + 8 + length], crc32_z(0, &png[at + 4], 4 + length));
    at += 12 + length;
  }
}

absl::StatusOr<Pixels> DecodeOver(std::byte stale, std::string_view file, ColorMode mode) {
  Pixels pixels(codecs::ReadImageHeader(file, {mode}).value().PixelBytes(), stale);
  const absl::Status status = codecs::DecodeImage(file, {mode}, absl::MakeSpan(pixels));
  if (!status.ok()) return status;
  return pixels;
}

void TryFile(std::string_view file, ColorMode mode) {
  const absl::StatusOr<codecs::ImageHeader> header = codecs::ReadImageHeader(file, {mode});
  if (codecs::IsPlainJpeg(file)) {
    CHECK_OK(header);
    CHECK(file.starts_with("\xFF\xD8") && file.find("\xFF\xD9") != file.npos);
  }
  if (!header.ok()) return CheckIsRefusal(header.status());
  for (const int64_t side : {header->height, header->width}) CHECK(side >= 1 && side <= 1 << 24);
  if (mode != ColorMode::kUnchanged) {
    CHECK(header->type == ElementType::kUint8);
    CHECK_EQ(header->channels, mode == ColorMode::kGray ? 1 : 3);
  }
  if (header->height * header->width > kMostPixels) return;

  const absl::StatusOr<Pixels> pixels = DecodeOver(std::byte{0}, file, mode);
  if (!pixels.ok()) {
    // Only the sampling factors, which the GPU's decoder checks for itself, can still be refused.
    CHECK(!codecs::IsPlainJpeg(file) || !absl::StrContains(pixels.status().message(), "Corrupt"));
    return CheckIsRefusal(pixels.status());
  }
  // Nothing of a buffer's last user shows through, and BGR is RGB with each pixel reversed.
  const bool reversed = mode == ColorMode::kBgr;
  Pixels again = DecodeOver(std::byte{0xff}, file, reversed ? ColorMode::kRgb : mode).value();
  for (size_t i = 0; reversed && i < again.size(); i += 3) std::swap(again[i], again[i + 2]);
  CHECK(again == *pixels);
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const std::vector<std::string>& files : {Jpegs(), Pngs()}) {
    for (const std::string& file : files) {
      for (const char mode : {0, 1, 2, 3}) seeds.push_back(file + mode);
    }
  }
  return seeds;
}

void Try(std::string_view input) {
  if (input.empty()) return;
  const uint8_t choice = input.back();
  // An allocation of its own, so that the sanitizer sees a read past its end.
  std::vector<uint8_t> file(input.begin(), input.end() - 1);
  if (input.starts_with("\x89PNG") && choice < 0xf0) MendChecksums(file);
  TryFile({reinterpret_cast<const char*>(file.data()), file.size()},
          static_cast<ColorMode>(choice % 4));
}

}  // namespace gridsnip::fuzz

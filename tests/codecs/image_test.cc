#include "gridsnip/codecs/image.h"

#include <png.h>

#include <algorithm>
#include <random>

#include "gridsnip/codecs/jpeg_codec.h"
#include "gridsnip/codecs/orientation.h"
#include "gridsnip/codecs/png_codec.h"
#include "gridsnip/tests/codecs/image_files.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using codecs::DecodeImage;
using codecs::ReadImageHeader;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr ImageOptions kBgr = {.color_mode = ColorMode::kBgr};
constexpr ImageOptions kGray = {.color_mode = ColorMode::kGray};
constexpr ImageOptions kUnchanged = {.color_mode = ColorMode::kUnchanged};
// Not square, and more than two bands high.
constexpr Size kSize = {70, 19};

Tensor Decoded(std::string_view file, const ImageOptions& options = {}) {
  const absl::StatusOr<Tensor> image = DecodeImage(file, options);
  EXPECT_OK(image);
  return image.value_or(Tensor{});
}

std::vector<double> Pixels(std::string_view file, const ImageOptions& options = {}) {
  return Decoded(file, options).Values<double>();
}

Bytes Noise(int channels) { return RandomBytes(kSize.height * kSize.width * channels); }
std::string NoisePng() { return MakePng({kSize, PNG_COLOR_TYPE_RGB, 8, Noise(3)}); }
std::string NoiseJpeg() { return MakeJpeg({kSize, JpegColors::kYCbCr, Noise(3)}); }
std::string ProgressiveJpeg() {
  return MakeJpeg({.size = kSize, .pixels = Noise(3), .progressive = true});
}

// From EXIF's table of the sides on which the first stored row and column belong.
Tensor Upright(const Tensor& stored, int orientation) {
  const int64_t h = stored.shape[0], w = stored.shape[1];
  const int64_t pixel_bytes = stored.bytes.size() / (h * w);
  const std::string bytes(stored.bytes);
  Tensor upright = {stored.type, stored.shape};
  if (orientation >= 5) std::swap(upright.shape[0], upright.shape[1]);
  for (int64_t y = 0; y < upright.shape[0]; ++y) {
    for (int64_t x = 0; x < upright.shape[1]; ++x) {
      const int64_t rows[] = {y, y, h - 1 - y, h - 1 - y, x, h - 1 - x, h - 1 - x, x};
      const int64_t columns[] = {x, w - 1 - x, w - 1 - x, x, y, y, w - 1 - y, w - 1 - y};
      upright.bytes.Append(bytes.substr(
          (rows[orientation - 1] * w + columns[orientation - 1]) * pixel_bytes, pixel_bytes));
    }
  }
  return upright;
}

TEST(Orientation, TurnsEveryKindOfFileUpright) {
  const std::string deep = MakePng({kSize, PNG_COLOR_TYPE_RGBA, 16, Noise(8)});
  const std::string interlaced = MakePng({kSize, PNG_COLOR_TYPE_GRAY, 8, Noise(1), true});
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = Exif(orientation, orientation % 2 == 0);
    const std::string prefixed = absl::StrCat(codecs::kExifPrefix, exif);
    const std::pair<std::string, std::string> files[] = {
        {NoiseJpeg(), WithApp1(WithApp1(NoiseJpeg(), prefixed), "other metadata")},
        {NoisePng(), WithChunk(NoisePng(), "IDAT", "eXIf", exif)},
        {deep, WithChunk(deep, "IEND", "eXIf", exif)},
        {interlaced, WithChunk(interlaced, "IDAT", "eXIf", prefixed)}};
    for (const auto& [plain, tagged] : files) {
      for (const ImageOptions& options : {ImageOptions{}, kBgr, kGray, kUnchanged}) {
        const Tensor expected = Upright(Decoded(plain, options), orientation);
        const Tensor image = Decoded(tagged, options);
        EXPECT_EQ(image.shape, expected.shape) << orientation;
        EXPECT_TRUE(image.bytes == expected.bytes) << orientation;
      }
    }
  }
}

TEST(Orientation, IgnoresDamagedMetadata) {
  for (const std::string& exif : {Exif(0), Exif(9), Exif(6).substr(0, 15), std::string("junk")}) {
    EXPECT_EQ(Pixels(WithChunk(NoisePng(), "IDAT", "eXIf", exif)), Pixels(NoisePng()));
  }
  std::string bad_checksum = WithChunk(NoisePng(), "IDAT", "eXIf", Exif(6));
  bad_checksum[bad_checksum.find("IDAT") - 5] ^= 1;
  EXPECT_EQ(Pixels(bad_checksum), Pixels(NoisePng()));
}

TEST(Png, GivesEachColorMode) {
  const std::string file = MakePng({{1, 2}, PNG_COLOR_TYPE_RGB, 8, {255, 0, 0, 10, 20, 30}});
  EXPECT_THAT(Pixels(file), ElementsAre(255, 0, 0, 10, 20, 30));
  EXPECT_THAT(Pixels(file, kBgr), ElementsAre(0, 0, 255, 30, 20, 10));
  EXPECT_THAT(Pixels(file, kGray), ElementsAre(76, 18));
}

TEST(Png, ScalesSixteenBitsUnlessUnchanged) {
  const std::string file = MakePng({{1, 3}, PNG_COLOR_TYPE_GRAY, 16, {1, 2, 0x80, 0, 255, 255}});
  EXPECT_THAT(Pixels(file), ElementsAre(1, 1, 1, 128, 128, 128, 255, 255, 255));
  EXPECT_THAT(Pixels(file, kUnchanged), ElementsAre(258, 32768, 65535));
}

TEST(Png, BlendsTransparencyOverTheBackground) {
  const std::string text = MakePng({{1, 3}, PNG_COLOR_TYPE_GRAY_ALPHA, 8, {0, 0, 0, 128, 0, 255}});
  EXPECT_THAT(Pixels(text, kGray), ElementsAre(255, 127, 0));

  const std::string palette = MakePng({.size = {1, 2},
                                       .color_type = PNG_COLOR_TYPE_PALETTE,
                                       .bit_depth = 4,
                                       .rows = {0x01},
                                       .palette = {1, 2, 3, 40, 50, 60},
                                       .palette_alpha = {0}});
  EXPECT_THAT(Pixels(palette), ElementsAre(255, 255, 255, 40, 50, 60));
  EXPECT_THAT(Pixels(palette, {ColorMode::kBgr, {7, 8, 9}}), ElementsAre(9, 8, 7, 60, 50, 40));
  EXPECT_THAT(Pixels(palette, kUnchanged), ElementsAre(1, 2, 3, 0, 40, 50, 60, 255));
}

TEST(Png, InterlacingChangesNothing) {
  const std::string interlaced = MakePng({kSize, PNG_COLOR_TYPE_RGB, 8, Noise(3), true});
  EXPECT_EQ(Pixels(interlaced), Pixels(NoisePng()));
  EXPECT_EQ(Pixels(interlaced, kGray), Pixels(NoisePng(), kGray));
}

TEST(Png, PassesOverHarmlessQuirks) {
  const std::string plain = NoisePng();
  for (const std::string& file :
       {plain + "trailing data", plain.substr(0, plain.find("IEND") - 4),
        WithChunk(plain, "IDAT", "iCCP", "not a profile"), WithChunk(plain, "IDAT", "tRNS", "?"),
        WithChunk(plain, "IDAT", "prVt", std::string(9 << 20, 'x'))}) {
    EXPECT_EQ(Pixels(file), Pixels(plain));
  }
}

TEST(Png, RefusesEveryFlippedByteOfPixelData) {
  const std::string plain = NoisePng();
  for (size_t at = plain.find("IDAT"); at < plain.find("IEND") - 4; ++at) {
    std::string file = plain;
    file[at] ^= 4;
    ASSERT_THAT(DecodeImage(file, {}), IsInvalid("cannot decode the PNG")) << at;
  }
}

TEST(Png, EncodesWhatItDecodes) {
  for (int channels = 1; channels <= 4; ++channels) {
    for (const ElementType type : {ElementType::kUint8, ElementType::kUint16}) {
      Tensor image =
          Tensor::Of({kSize.height, kSize.width, channels}, Noise(channels * ElementSize(type)));
      image.type = type;
      ASSERT_OK_AND_ASSIGN(const std::string file, codecs::EncodePng(image));
      EXPECT_EQ(Decoded(file, kUnchanged).shape, image.shape);
      EXPECT_EQ(Pixels(file, kUnchanged), image.Values<double>());
    }
  }
  EXPECT_THAT(codecs::EncodePng(Tensor::Of({1, 1, 5}, Bytes(5))), IsInvalid("[1,1,5]"));
  EXPECT_THAT(codecs::EncodePng(Tensor::Of<float>({1, 1, 1}, {0})), IsInvalid("float32"));
}

TEST(Jpeg, GivesEachColorMode) {
  for (const ImageOptions& options : {ImageOptions{}, kBgr, kGray, kUnchanged}) {
    EXPECT_THAT(Pixels(NoiseJpeg(), options),
                Pointwise(DoubleNear(4), Pixels(NoisePng(), options)));
    EXPECT_EQ(Pixels(ProgressiveJpeg(), options), Pixels(NoiseJpeg(), options));
    EXPECT_THAT(Pixels(MakeJpeg({kSize, JpegColors::kGray, Noise(1)}), options),
                Pointwise(DoubleNear(2),
                          Pixels(MakePng({kSize, PNG_COLOR_TYPE_GRAY, 8, Noise(1)}), options)));
  }
}

TEST(Jpeg, ConvertsCmykAndYcck) {
  for (const JpegColors colors : {JpegColors::kCmyk, JpegColors::kYcck}) {
    // No cyan, all magenta, half yellow and a fifth of black.
    const std::string file = MakeJpeg({{1, 1}, colors, {255, 0, 128, 204}});
    EXPECT_THAT(Pixels(file), Pointwise(DoubleNear(1), {204, 0, 102}));
    EXPECT_THAT(Pixels(file, kBgr), Pointwise(DoubleNear(1), {102, 0, 204}));
    EXPECT_THAT(Pixels(file, kUnchanged), Pointwise(DoubleNear(1), {0, 255, 127, 51}));
  }
}

TEST(Jpeg, PassesOverHarmlessQuirks) {
  const std::string plain = NoiseJpeg();
  for (const std::string& file : {plain + "trailing data", plain.substr(0, plain.size() - 2),
                                  std::string(plain).insert(plain.find("\xFF\xDB"), "stray"),
                                  std::string(plain).insert(plain.size() - 2, "stray")}) {
    EXPECT_EQ(Pixels(file), Pixels(plain));
  }
}

TEST(Jpeg, RefusesMissingDataAndEndlessScans) {
  EXPECT_THAT(DecodeImage(NoiseJpeg().substr(0, 1000) + "\xFF\xD9", {}),
              IsInvalid("premature end of data segment"));
  EXPECT_THAT(DecodeImage(MakeJpeg({.size = kSize, .pixels = Noise(3), .many_scans = true}), {}),
              IsInvalid("more than 100 scans"));
}

TEST(Jpeg, EncodesRgb) {
  ASSERT_OK_AND_ASSIGN(const std::string file,
                       codecs::EncodeJpeg(Tensor::Of<uint8_t>({1, 1, 3}, {200, 100, 50}), 95));
  EXPECT_THAT(Pixels(file), Pointwise(DoubleNear(2), {200, 100, 50}));
  EXPECT_THAT(codecs::EncodeJpeg(Tensor::Of<uint8_t>({1, 1, 1}, {0}), 95), IsInvalid("[1,1,1]"));
}

TEST(Image, HeaderStatesTheCostOfAHugeImage) {
  for (const bool progressive : {false, true}) {
    std::string file = progressive ? ProgressiveJpeg() : NoiseJpeg();
    file.replace(file.find(progressive ? "\xFF\xC2" : "\xFF\xC0") + 5, 4, "\xEA\x60\xC3\x50");
    ASSERT_OK_AND_ASSIGN(const codecs::ImageHeader header, ReadImageHeader(file, {}));
    EXPECT_EQ(header.height, 60000);
    EXPECT_EQ(header.PixelBytes(), int64_t{60000} * 50000 * 3);
    // Only a progressive file keeps its coefficients, at two bytes each.
    EXPECT_EQ(header.scratch_bytes / (header.PixelBytes() / 100), progressive ? 200 : 0);
  }
}

TEST(Image, RefusesEveryTruncationThatLosesPixels) {
  constexpr size_t kEndChunk = 12, kEndMarker = 2;
  const std::pair<std::string, size_t> files[] = {
      {NoisePng(), kEndChunk},
      {NoiseJpeg(), kEndMarker},
      {WithApp1(NoiseJpeg(), Exif(1)), kEndMarker},
      {MakeJpeg({.size = kSize, .pixels = Noise(3), .restart_rows = 1}), kEndMarker},
      {ProgressiveJpeg(), 0}};
  for (const auto& [file, optional_bytes] : files) {
    for (size_t size = 8; size < file.size() - optional_bytes; ++size) {
      ASSERT_THAT(DecodeImage(file.substr(0, size), {}), IsInvalid("truncated")) << size;
    }
  }
}

TEST(Image, ADamagedFileFailsOrOverwritesTheWholeBuffer) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  int decoded = 0;
  for (const std::string& intact :
       {WithApp1(NoiseJpeg(), absl::StrCat(codecs::kExifPrefix, Exif(6))), ProgressiveJpeg(),
        WithChunk(NoisePng(), "IDAT", "eXIf", Exif(7))}) {
    for (int trial = 0; trial < 1000; ++trial) {
      std::string file = intact;
      file[random() % (trial % 2 == 0 ? 300 : file.size())] = random();
      const auto header = ReadImageHeader(file, {});
      if (!header.ok()) continue;
      std::vector first(header->PixelBytes(), std::byte{0});
      std::vector second(header->PixelBytes(), std::byte{255});
      if (!DecodeImage(file, {}, absl::MakeSpan(first)).ok()) continue;
      ASSERT_OK(DecodeImage(file, {}, absl::MakeSpan(second)));
      ASSERT_TRUE(first == second) << trial;
      ++decoded;
    }
  }
  EXPECT_GT(decoded, 100);
}

TEST(Image, NamesWhatItSupports) {
  EXPECT_THAT(ReadImageHeader("GIF89a", {}), IsInvalid("\"GIF89a\"; expected a JPEG or PNG"));
  EXPECT_THAT(ReadImageHeader("", {}), IsInvalid("empty"));
  EXPECT_THAT(DecodeImage(NoisePng(), {}, {}), FailsWith(absl::StatusCode::kInternal, "buffer"));
}

}  // namespace
}  // namespace gridsnip::testing

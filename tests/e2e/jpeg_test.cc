// JPEG files that are large enough for a GPU's decoder. The oracle is libjpeg.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/tests/codecs/image_files.h"
#include "gridsnip/tests/e2e/local_fixture.h"

namespace gridsnip::testing {
namespace {

// Neither side is a whole number of blocks.
constexpr Size kSize = {301, 403};

// Smooth colours, a few sharp edges and some noise.
Bytes Photo(int channels, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution noise(0.0, 3.0);
  Bytes pixels;
  for (int y = 0; y < kSize.height; ++y) {
    for (int x = 0; x < kSize.width; ++x) {
      const bool in_disc = std::hypot(x % 150 - 60, y % 130 - 70) < 40;
      for (int c = 0; c < channels; ++c) {
        const double wave = std::sin(x / (31.0 + 9 * c) + seed) * std::cos(y / 43.0 + c);
        pixels.push_back(
            std::clamp(110 + 80 * wave + (in_disc ? 50 - 35 * c : 0) + noise(random), 0.0, 255.0));
      }
    }
  }
  return pixels;
}

// Lines of thin strokes on white. Every fourth line is blue.
Bytes Text(int channels, uint32_t seed) {
  std::mt19937 random(seed);
  Bytes pixels(kSize.height * kSize.width * channels, 255);
  for (int line = 0; line < kSize.height / 20; ++line) {
    for (int stroke = 0; stroke < 120; ++stroke) {
      const int left = random() % (kSize.width - 8);
      const int top = 20 * line + random() % 6;
      for (int i = 0; i < 16; ++i) {
        const int y = top + (stroke % 2 == 0 ? i / 2 : i % 2);
        const int x = left + (stroke % 2 == 0 ? i % 2 : i / 2);
        for (int c = 0; c < channels; ++c) {
          pixels[(y * kSize.width + x) * channels + c] = c == 2 && line % 4 == 0 ? 220 : 20;
        }
      }
    }
  }
  return pixels;
}

JpegSpec PhotoSpec(uint32_t seed) {
  return {.size = kSize, .pixels = Photo(3, seed), .quality = 90};
}

struct Difference {
  Difference(const Tensor& a, const Tensor& b) {
    EXPECT_EQ(a.shape, b.shape);
    if (a.shape != b.shape) return;
    const std::vector<double> first = a.Values<double>();
    const std::vector<double> second = b.Values<double>();
    for (size_t i = 0; i < first.size(); ++i) {
      most = std::max(most, std::abs(first[i] - second[i]));
      mean += std::abs(first[i] - second[i]) / first.size();
    }
  }

  double most = 0;
  double mean = 0;
};

// A request that gives the image as it is.
SampleRequest Whole(const std::string& file, Size size = kSize) {
  return {.sources = {{EncodedImage{absl::Cord(file)}}},
          .kind = RegionKind::kBoxes,
          .regions = Tensor::Of<int64_t>({1, 4}, {0, 0, size.width, size.height}),
          .options = {.size = size}};
}

class JpegTest : public LocalFixture {
 protected:
  // Calls `check` with the name of each decoder that the device has.
  void WithEachDecoder(auto check) {
    const std::string first = client.GetInfo().value().jpeg_decoder;
    EXPECT_EQ(first == "cpu", GetParam() == "cpu");
    check(first);
    if (first != "hardware") return;
    Restart({"--jpeg-decoder=cuda"});
    check(client.GetInfo().value().jpeg_decoder);
  }

  [[nodiscard]] absl::StatusOr<Tensor> Decode(const std::string& file,
                                              const ImageOptions& options = {}) const {
    GRIDSNIP_ASSIGN_OR_RETURN(CopyReply reply,
                              client.Copy({EncodedImage{absl::Cord(file)}, options}));
    return reply.tensor;
  }

  [[nodiscard]] std::vector<absl::StatusOr<SampleReply>> DecodeAtOnce(
      const std::vector<std::string>& files) const {
    std::vector<Pending> pending(files.size());
    std::ranges::transform(files, pending.begin(), [&](const std::string& file) {
      return client.SampleAsync(Whole(file));
    });
    std::vector<absl::StatusOr<SampleReply>> replies(files.size());
    std::ranges::transform(pending, replies.begin(), &Pending::get);
    return replies;
  }

  // The decoders differ only in how they round.
  static void ExpectClose(const Tensor& actual, const Tensor& expected) {
    const Difference difference(actual, expected);
    EXPECT_LE(difference.most, GetParam() == "cpu" ? 0 : 4);
    EXPECT_LE(difference.mean, 0.1);
  }
};
GRIDSNIP_ON_EACH_DEVICE(JpegTest);

TEST_P(JpegTest, TheDecoderStaysCloseToLibjpeg) {
  WithEachDecoder([&](const std::string& decoder) {
    for (const auto& [content, draw] : {std::pair("photo", &Photo), std::pair("text", &Text)}) {
      for (const std::string kind : {"4:4:4", "4:2:0", "gray"}) {
        const std::string file =
            MakeJpeg({.size = kSize,
                      .colors = kind == "gray" ? JpegColors::kGray : JpegColors::kYCbCr,
                      .pixels = draw(kind == "gray" ? 1 : 3, 1),
                      .quality = 90,
                      .subsampled = kind == "4:2:0"});
        const Tensor actual = Decode(file).value();
        const Tensor expected = codecs::DecodeImage(file, {}).value();
        const Difference difference(actual, expected);
        absl::PrintF("%-8s against libjpeg, %-5s %-5s: at most %3.0f gray levels, mean %.3f\n",
                     decoder, content, kind, difference.most, difference.mean);
        ExpectClose(actual, expected);
      }
    }
  });
}

TEST_P(JpegTest, EveryColorModeAndKindOfScanIsDecoded) {
  std::vector<JpegSpec> specs(3, PhotoSpec(1));
  specs[1].progressive = true;
  specs[2].restart_rows = 2;
  WithEachDecoder([&](const std::string& /*decoder*/) {
    for (const JpegSpec& spec : specs) {
      const std::string file = MakeJpeg(spec);
      using enum ColorMode;
      for (const ColorMode mode : {kRgb, kBgr, kGray, kUnchanged}) {
        ExpectClose(Decode(file, {mode}).value(), codecs::DecodeImage(file, {mode}).value());
      }
    }
  });
}

TEST_P(JpegTest, EachExifOrientationIsTurnedUpright) {
  const std::string file = MakeJpeg(PhotoSpec(1));
  const std::string stored(codecs::DecodeImage(file, {}).value().bytes);
  for (int orientation = 1; orientation <= 8; ++orientation) {
    SCOPED_TRACE(orientation);
    const bool transposed = orientation >= 5;
    const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool from_bottom = orientation % 4 == 3 || orientation == 4 || orientation == 6;
    const Size size = transposed ? Size{kSize.width, kSize.height} : kSize;
    std::string upright;
    for (int64_t i = 0; i < size.height * size.width; ++i) {
      int64_t y = i / size.width;
      int64_t x = i % size.width;
      if (transposed) std::swap(x, y);
      if (from_right) x = kSize.width - 1 - x;
      if (from_bottom) y = kSize.height - 1 - y;
      upright.append(stored, 3 * (y * kSize.width + x), 3);
    }
    const std::string tagged = WithApp1(file, std::string("Exif\0\0", 6) + Exif(orientation));
    ExpectClose(client.Sample(Whole(tagged, size)).value().output,
                {ElementType::kUint8, {1, size.height, size.width, 3}, absl::Cord(upright)});
  }
}

TEST_P(JpegTest, ATruncatedFileAmongSevenGoodOnesFailsAlone) {
  std::vector<std::string> files(8);
  std::ranges::generate(files, [seed = 0]() mutable { return MakeJpeg(PhotoSpec(seed++)); });
  files[3].resize(files[3].size() / 2);
  WithEachDecoder([&](const std::string& /*decoder*/) {
    const auto replies = DecodeAtOnce(files);
    EXPECT_THAT(replies[3], IsInvalid("sources[0]"));
    for (const int i : {0, 1, 2, 4, 5, 6, 7}) {
      ASSERT_OK_AND_ASSIGN(const Tensor alone, Decode(files[i]));
      EXPECT_TRUE(replies[i].value().output.bytes == alone.bytes) << "file " << i;
      ExpectClose(alone, codecs::DecodeImage(files[i], {}).value());
    }
    SampleRequest together = Whole(files[0]);
    for (int i = 1; i < 8; ++i) together.sources.push_back(Whole(files[i]).sources[0]);
    together.indices = Tensor::Of<int32_t>({1}, {7});
    EXPECT_THAT(client.Sample(together), IsInvalid("sources[3]"));
  });
}

// Such a file looks whole from outside. A decoder that stops early leaves in the rest of its
// output, or of its own buffers, what the last image put there.
TEST_P(JpegTest, AScanThatIsCutShortAndClosedIsRefused) {
  std::vector<std::string> files(4, MakeJpeg(PhotoSpec(1)));
  files[2].resize(files[2].find_last_not_of('\xFF', files[2].size() / 4) + 1);
  files[2] += "\xFF\xD9";
  WithEachDecoder([&](const std::string& /*decoder*/) {
    const auto replies = DecodeAtOnce(files);
    EXPECT_THAT(replies[2], IsInvalid("sources[0]"));
    for (const int i : {0, 1, 3}) ASSERT_OK(replies[i]);
  });
}

// Damage that libjpeg passes over in silence, and that could stop another decoder halfway.
TEST_P(JpegTest, ADamagedScanGivesWhatLibjpegGivesWhateverCameBefore) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  WithEachDecoder([&](const std::string& /*decoder*/) {
    for (int round = 0; round < 40; ++round) {
      ASSERT_OK(Decode(MakeJpeg(PhotoSpec(2 + round % 3))));
      std::string file = MakeJpeg(PhotoSpec(1));
      const size_t at = file.size() / 8 + random() % (file.size() / 2);
      file.replace(at, 6, round % 2 == 0 ? std::string("\xFF\0\xFF\0\xFF\0", 6) : "damage");
      const absl::StatusOr<Tensor> expected = codecs::DecodeImage(file, {});
      const absl::StatusOr<Tensor> actual = Decode(file);
      ASSERT_EQ(actual.ok(), expected.ok()) << round;
      // Values that overflow are clipped at different steps.
      if (actual.ok()) {
        EXPECT_LE(Difference(*actual, *expected).mean, 1) << round;
      }
    }
  });
}

}  // namespace
}  // namespace gridsnip::testing

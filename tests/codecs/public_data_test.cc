// Files that other programs wrote.
#include <cmath>
#include <numeric>

#include "gridsnip/codecs/image.h"
#include "gridsnip/codecs/npy.h"
#include "gridsnip/tests/support/status.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"

namespace gridsnip::testing {
namespace {

using codecs::DecodeImage;
using ::testing::DoubleNear;
using ::testing::Pointwise;

TEST(PublicData, PngSuiteDecodesToItsPublishedPixels) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(TestData() / "pngsuite/png")) {
    SCOPED_TRACE(entry.path());
    const std::vector<double> rgba = nlohmann::json::parse(
        ReadFile((TestData() / "pngsuite/rgba" / entry.path().stem()).concat(".json")));
    const std::string file = ReadFile(entry.path());
    ASSERT_OK_AND_ASSIGN(const Tensor stored, DecodeImage(file, {ColorMode::kUnchanged}));
    ASSERT_OK_AND_ASSIGN(const Tensor rgb, DecodeImage(file, {}));
    const double full = stored.type == ElementType::kUint16 ? 65535 : 255;
    const int64_t channels = stored.shape[2];
    std::vector<double> expected_stored, expected_rgb;
    for (size_t at = 0; at < rgba.size(); at += 4) {
      const double opacity = rgba[at + 3] / full;
      for (int c = 0; c < 3; ++c) {
        expected_rgb.push_back(255 * (rgba[at + c] / full * opacity + 1 - opacity));
        if (c == 0 || channels >= 3) expected_stored.push_back(rgba[at + c]);
      }
      if (channels % 2 == 0) expected_stored.push_back(rgba[at + 3]);
    }
    EXPECT_EQ(stored.Values<double>(), expected_stored);
    // Sixteen-bit colour and alpha are each rounded before the blend is.
    EXPECT_THAT(rgb.Values<double>(), Pointwise(DoubleNear(full > 255 ? 1 : 0.5), expected_rgb));
    ++files;
  }
  EXPECT_EQ(files, 161);
}

absl::StatusOr<std::vector<double>> PillowPixels(const std::string& name) {
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor image,
                            DecodeImage(ReadFile(TestData() / "pillow_small" / name), {}));
  return image.Values<double>();
}

TEST(PublicData, PhotosComeUpright) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  ASSERT_OK_AND_ASSIGN(const auto upright, PillowPixels("hopper.jpg"));
  for (int orientation = 2; orientation <= 8; ++orientation) {
    ASSERT_OK_AND_ASSIGN(const auto pixels,
                         PillowPixels(absl::StrCat("hopper_orientation_", orientation, ".jpg")));
    ASSERT_EQ(pixels.size(), upright.size());
    double difference = 0;
    for (size_t i = 0; i < pixels.size(); ++i) difference += std::abs(pixels[i] - upright[i]);
    EXPECT_LT(difference / (pixels.size() / 3.0), 17) << orientation;
  }
}

TEST(PublicData, CmykHasTheRightColors) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  ASSERT_OK_AND_ASSIGN(const auto pixels, PillowPixels("pil_sample_cmyk.jpg"));
  EXPECT_THAT(absl::MakeSpan(pixels).first(3), Pointwise(DoubleNear(50), {255, 0, 0}));
  EXPECT_THAT(absl::MakeSpan(pixels).last(3), Pointwise(DoubleNear(25), {0, 0, 0}));
}

TEST(PublicData, NpyLayoutsGiveTheSameArray) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  const auto read = [](std::string_view name) {
    return codecs::DecodeNpy(
        absl::Cord(ReadFile(TestData() / "npy_layouts" / absl::StrCat("example_", name, ".npy"))));
  };
  std::vector<double> expected(24);
  std::iota(expected.begin(), expected.end(), 0);
  for (const char* name : {"f64_little_endian_standard", "f64_little_endian_fortran",
                           "f64_big_endian_standard", "f64_big_endian_fortran"}) {
    ASSERT_OK_AND_ASSIGN(const Tensor array, read(name));
    EXPECT_EQ(array.shape, (Shape{2, 3, 4})) << name;
    EXPECT_EQ(array.Values<double>(), expected) << name;
  }
  for (double& value : expected) value = static_cast<int>(value) % 5 % 2 == 0 ? 1 : 0;
  EXPECT_EQ(read("bool_standard").value().Values<double>(), expected);
  EXPECT_THAT(read("c64_little_endian_standard"), IsInvalid("complex"));
}

}  // namespace
}  // namespace gridsnip::testing

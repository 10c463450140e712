#include "gridsnip/client/load/pictures.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "gridsnip/client/command/files.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/codecs/jpeg_codec.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

using command::Path;

constexpr int kJpegQuality = 70;
// All of them are held decoded.
constexpr size_t kMostFiles = 256;
constexpr int64_t kMostPixels = int64_t{1} << 28;
constexpr int64_t kShortestSide = 8;

Tensor DrawText(Size size, Random& random) {
  // A letter is 3 by 5 dots in a cell of 4 by 8.
  constexpr int64_t kDot = 3;
  const int64_t columns = size.width / (4 * kDot) + 1;
  std::vector<uint64_t> letters((size.height / (8 * kDot) + 1) * columns);
  std::ranges::generate(letters, [&] { return random() % 6 == 0 ? 0 : random(); });
  std::vector<uint8_t> pixels;
  pixels.reserve(size.height * size.width * kChannels);
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      const int64_t row = y / kDot;
      const int64_t column = x / kDot;
      const uint64_t letter = letters[row / 8 * columns + column / 4];
      const bool inked =
          row % 8 < 5 && column % 4 < 3 && (letter >> (row % 8 * 3 + column % 4)) % 2;
      const int level = (inked ? 60 : 230) + random() % 12;
      for (int c = 0; c < kChannels; ++c) pixels.push_back(level - 12 * c);
    }
  }
  return Tensor::Of({size.height, size.width, kChannels}, std::move(pixels));
}

absl::StatusOr<Picture> Decode(std::string name, std::string file) {
  GRIDSNIP_ASSIGN_OR_RETURN(const codecs::ImageHeader header, codecs::ReadImageHeader(file, {}));
  if (std::min(header.height, header.width) < kShortestSide ||
      header.height * header.width > kMostPixels) {
    return Invalid("the image is ", header.height, "x", header.width,
                   "; expected sides of at least ", kShortestSide, " and at most ", kMostPixels,
                   " pixels");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor pixels, codecs::DecodeImage(file, {}));
  return Picture{std::move(name), std::move(pixels), absl::Cord(std::move(file))};
}

absl::StatusOr<std::vector<Path>> ImagesAt(const Path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return std::vector{path};
  std::vector<Path> files;
  for (const Path& file : std::filesystem::directory_iterator(path, error)) {
    const std::string ending = absl::AsciiStrToLower(file.extension().native());
    if (file.filename().native().starts_with('.')) continue;
    if (ending == ".jpg" || ending == ".jpeg" || ending == ".png") files.push_back(file);
  }
  if (files.empty()) {
    return command::InFile(path,
                           Invalid(error ? error.message() : "has no .jpg, .jpeg or .png file"));
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

absl::StatusOr<Picture> DrawPicture(Size size, bool as_jpeg, Random& random) {
  Tensor pixels = DrawText(size, random);
  if (!as_jpeg) return Picture{.pixels = std::move(pixels)};
  GRIDSNIP_ASSIGN_OR_RETURN(std::string file, codecs::EncodeJpeg(pixels, kJpegQuality));
  return Decode("", std::move(file));
}

absl::StatusOr<std::vector<Picture>> ReadPictures(const std::vector<std::string>& paths) {
  std::vector<Path> files;
  for (const std::string& path : paths) {
    GRIDSNIP_ASSIGN_OR_RETURN(const std::vector<Path> found, ImagesAt(path));
    files.insert(files.end(), found.begin(), found.end());
  }
  if (files.size() > kMostFiles) {
    return Invalid("--images names ", files.size(), " files; expected at most ", kMostFiles);
  }
  std::vector<Picture> pictures;
  for (const Path& path : files) {
    GRIDSNIP_ASSIGN_OR_RETURN(std::string file, command::ReadFile(path));
    absl::StatusOr<Picture> picture = Decode(path, std::move(file));
    if (!picture.ok()) return command::InFile(path, picture.status());
    pictures.push_back(*std::move(picture));
  }
  return pictures;
}

}  // namespace gridsnip::load

#include "gridsnip/client/load/scenario.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <utility>

#include "gridsnip/codecs/image.h"
#include "gridsnip/codecs/jpeg_codec.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

constexpr int kChannels = 3;
constexpr int kJpegQuality = 75;

using Random = std::mt19937_64;

struct Range {
  double least;
  double most;

  double Draw(Random& random) const { return std::uniform_real_distribution(least, most)(random); }
};

struct Recipe {
  Size source;
  RegionKind kind;
  int64_t regions;
  Range width;
  Range height;
  double most_tilt_radians;
  Size crop;
};

Recipe RecipeOf(Scenario scenario) {
  switch (scenario) {
    case Scenario::kSmall:
      return {{32, 32}, RegionKind::kQuads, 1, {8, 24}, {8, 24}, 0.05, {16, 16}};
    case Scenario::kFaces:
      return {{1080, 1920}, RegionKind::kMatrices, 8, {60, 250}, {60, 250}, 0.5, {112, 112}};
    default:
      return {{1754, 1240}, RegionKind::kQuads, 100, {100, 500}, {18, 40}, 0.05, {48, 320}};
  }
}

// Dark specks on light ground. As a JPEG it is as large as a scanned page, and a crop taken from
// the wrong place or channel cannot pass for the right one.
Tensor DrawSource(Size size, Random& random) {
  constexpr int64_t kSpeck = 3;
  const int64_t columns = size.width / kSpeck + 1;
  std::vector<uint64_t> specks((size.height / kSpeck + 1) * columns);
  std::ranges::generate(specks, std::ref(random));
  std::vector<uint8_t> pixels;
  pixels.reserve(size.height * size.width * kChannels);
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      const uint64_t bits = specks[y / kSpeck * columns + x / kSpeck];
      const int ground = bits % 8 == 0 ? 20 : 220;
      for (int c = 1; c <= kChannels; ++c) pixels.push_back(ground + (bits >> (8 * c)) % 32);
    }
  }
  return Tensor::Of({size.height, size.width, kChannels}, std::move(pixels));
}

Patch DrawPatch(const Recipe& recipe, Random& random) {
  const double tilt = Range{-recipe.most_tilt_radians, recipe.most_tilt_radians}.Draw(random);
  const double width = recipe.width.Draw(random);
  const double height = recipe.height.Draw(random);
  Patch patch = {.across = {width * std::cos(tilt), width * std::sin(tilt)},
                 .down = {-height * std::sin(tilt), height * std::cos(tilt)}};
  const auto place = [&](double across, double down, int64_t side) {
    const double reach = (std::abs(across) + std::abs(down)) / 2 + 1;
    return Range{reach, side - reach}.Draw(random) - (across + down) / 2;
  };
  patch.corner = {place(patch.across.x, patch.down.x, recipe.source.width),
                  place(patch.across.y, patch.down.y, recipe.source.height)};
  return patch;
}

Tensor AsQuads(const std::vector<Patch>& patches) {
  std::vector<float> values;
  for (const Patch& patch : patches) {
    for (const Point corner : {patch.At(0, 0), patch.At(1, 0), patch.At(1, 1), patch.At(0, 1)}) {
      values.push_back(corner.x);
      values.push_back(corner.y);
    }
  }
  return Tensor::Of({std::ssize(patches), 4, 2}, std::move(values));
}

// OpenCV's matrices go from source to crop, with pixel centres on integers.
Tensor AsMatrices(const std::vector<Patch>& patches, Size crop) {
  std::vector<double> values;
  for (const Patch& patch : patches) {
    for (const auto& [edge, side] :
         {std::pair(patch.across, crop.width), {patch.down, crop.height}}) {
      const double gain = side / (edge.x * edge.x + edge.y * edge.y);
      const double offset = edge.x * (0.5 - patch.corner.x) + edge.y * (0.5 - patch.corner.y);
      values.insert(values.end(), {gain * edge.x, gain * edge.y, gain * offset - 0.5});
    }
  }
  return Tensor::Of({std::ssize(patches), 2, 3}, std::move(values));
}

double Interpolate(const std::vector<float>& pixels, int64_t width, Point point, int channel) {
  const auto left = static_cast<int64_t>(point.x - 0.5);
  const auto top = static_cast<int64_t>(point.y - 0.5);
  const auto row = [&](int64_t y) {
    const float* pixel = &pixels[(y * width + left) * kChannels + channel];
    return std::lerp(pixel[0], pixel[kChannels], point.x - 0.5 - left);
  };
  return std::lerp(row(top), row(top + 1), point.y - 0.5 - top);
}

}  // namespace

absl::StatusOr<Problem> MakeProblem(Scenario scenario, uint64_t seed) {
  const Recipe recipe = RecipeOf(scenario);
  Random random(seed);
  Problem problem = {.pixels = DrawSource(recipe.source, random), .crop = recipe.crop};
  for (int64_t i = 0; i < recipe.regions; ++i) problem.patches.push_back(DrawPatch(recipe, random));

  SampleRequest& request = problem.request;
  request = {.sources = {{problem.pixels, Layout::kChannelsLast}},
             .kind = recipe.kind,
             .regions = recipe.kind == RegionKind::kQuads
                            ? AsQuads(problem.patches)
                            : AsMatrices(problem.patches, recipe.crop),
             .options = {.size = recipe.crop,
                         .output_type = ElementType::kUint8,
                         .output_layout = Layout::kChannelsFirst}};
  if (scenario == Scenario::kFaces) {
    problem.mean = problem.stddev = 127.5;
    request.options.mean = {problem.mean};
    request.options.stddev = {problem.stddev};
    request.options.output_type = ElementType::kFloat16;
  }
  if (scenario == Scenario::kPagesJpeg) {
    GRIDSNIP_ASSIGN_OR_RETURN(std::string file, codecs::EncodeJpeg(problem.pixels, kJpegQuality));
    GRIDSNIP_ASSIGN_OR_RETURN(problem.pixels, codecs::DecodeImage(file, {}));
    request.sources = {{EncodedImage{absl::Cord(std::move(file))}}};
  }
  return problem;
}

absl::Status CheckReply(const Problem& problem, const SampleReply& reply) {
  const auto [height, width] = problem.crop;
  const Shape shape = {std::ssize(problem.patches), kChannels, height, width};
  const Tensor& output = reply.output;
  if (output.shape != shape || output.type != problem.request.options.output_type ||
      !output.Check("the reply").ok()) {
    return absl::DataLossError(
        absl::StrCat("the reply is ", Name(output.type), " ", ShapeText(output.shape), " in ",
                     output.bytes.size(), " bytes; expected ",
                     Name(*problem.request.options.output_type), " ", ShapeText(shape)));
  }
  const std::vector<float> pixels = problem.pixels.Values<float>();
  const std::vector<float> values = output.Values<float>();
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t x = i % width;
    const int64_t y = i / width % height;
    const int64_t channel = i / width / height % kChannels;
    const int64_t region = i / width / height / kChannels;
    const Point point = problem.patches[region].At((x + 0.5) / width, (y + 0.5) / height);
    const double expected = Interpolate(pixels, problem.pixels.shape[1], point, channel);
    const double level = values[i] * problem.stddev + problem.mean;
    if (!(std::abs(level - expected) <= 1)) {
      return absl::DataLossError(absl::StrCat("value ", ShapeText({region, channel, y, x}),
                                              " of the reply is level ", level, "; expected ",
                                              expected));
    }
  }
  return absl::OkStatus();
}

}  // namespace gridsnip::load

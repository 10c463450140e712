#include "gridsnip/client/load/crop_problem.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gridsnip::load {
namespace {

constexpr double kMidGray = 127.5;
// In gray levels: for each value, and on average over a crop's channel.
constexpr double kTolerance = 1;
constexpr double kOtherDecoderTolerance = 5;

struct Point {
  double x = 0;
  double y = 0;
};

// A tilted rectangle that lies inside its source, with the pixels that sampling it reads.
struct Patch {
  Point corner;
  Point across;
  Point down;

  // `s` and `t` run from 0 to 1.
  [[nodiscard]] Point At(double s, double t) const {
    return {corner.x + s * across.x + t * down.x, corner.y + s * across.y + t * down.y};
  }
};

Patch DrawPatch(const CropRecipe& recipe, Size source, Random& random) {
  const auto draw = [&](Range range) {
    return std::uniform_real_distribution(range.least, range.most)(random);
  };
  const double tilt = draw({-recipe.most_tilt_radians, recipe.most_tilt_radians});
  const double cos = std::cos(tilt);
  const double sin = std::sin(tilt);
  const double width = draw(recipe.width);
  const double height = draw(recipe.height);
  const Point extent = {width * cos + height * std::abs(sin), width * std::abs(sin) + height * cos};
  const double fit = std::min({1.0, (source.width - 3) / extent.x, (source.height - 3) / extent.y});
  const auto centre = [&](double length, int64_t side) {
    const double reach = fit * length / 2 + 1;
    return draw({reach, side - reach});
  };
  Patch patch = {.corner = {centre(extent.x, source.width), centre(extent.y, source.height)},
                 .across = {fit * width * cos, fit * width * sin},
                 .down = {-fit * height * sin, fit * height * cos}};
  patch.corner = patch.At(-0.5, -0.5);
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

std::vector<float> Interpolate(const Tensor& source, const std::vector<Patch>& patches,
                               const CropRecipe& recipe) {
  const std::string pixels(source.bytes);
  const int64_t row_bytes = source.shape[1] * kChannels;
  const auto [height, width] = recipe.crop;
  std::vector<float> crops(patches.size() * kChannels * height * width);
  for (int64_t n = 0; n < std::ssize(patches); ++n) {
    for (int64_t i = 0; i < height * width; ++i) {
      const int64_t y = i / width;
      const Point point = patches[n].At((i % width + 0.5) / width, (y + 0.5) / height);
      const auto left = static_cast<int64_t>(point.x - 0.5);
      const auto top = static_cast<int64_t>(point.y - 0.5);
      const double right = point.x - 0.5 - left;
      const double lower = point.y - 0.5 - top;
      for (int c = 0; c < kChannels; ++c) {
        const auto row = [&](int64_t index) {
          const auto* pixel =
              reinterpret_cast<const uint8_t*>(&pixels[index * row_bytes + left * kChannels + c]);
          return (1 - right) * pixel[0] + right * pixel[kChannels];
        };
        const double level = (1 - lower) * row(top) + lower * row(top + 1);
        crops[(n * kChannels + c) * height * width + i] =
            recipe.normalised ? level / kMidGray - 1 : level;
      }
    }
  }
  return crops;
}

}  // namespace

Problem MakeCropProblem(const CropRecipe& recipe, int64_t regions, const Picture& picture,
                        SourceForm form, Random& random) {
  const Tensor& pixels = picture.pixels;
  std::vector<Patch> patches(regions);
  std::ranges::generate(
      patches, [&] { return DrawPatch(recipe, {pixels.shape[0], pixels.shape[1]}, random); });
  const ElementType type = recipe.normalised ? ElementType::kFloat16 : ElementType::kUint8;
  SampleRequest request = {
      .sources = {form == SourceForm::kPixels ? Source{pixels, Layout::kChannelsLast}
                                              : Source{EncodedImage{picture.file}}},
      .kind = recipe.kind,
      .regions =
          recipe.kind == RegionKind::kQuads ? AsQuads(patches) : AsMatrices(patches, recipe.crop),
      .options = {
          .size = recipe.crop, .output_type = type, .output_layout = Layout::kChannelsFirst}};
  if (recipe.normalised) request.options.mean = request.options.stddev = {kMidGray};
  const bool loose = form == SourceForm::kFileForOtherDecoder;
  return {.name = picture.name,
          .request = std::move(request),
          .type = type,
          .shape = {regions, kChannels, recipe.crop.height, recipe.crop.width},
          .solve = [=] { return Interpolate(pixels, patches, recipe); },
          .tolerance =
              (loose ? kOtherDecoderTolerance : kTolerance) / (recipe.normalised ? kMidGray : 1),
          .averaged = loose ? recipe.crop.height * recipe.crop.width : 1};
}

}  // namespace gridsnip::load

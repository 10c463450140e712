#include "gridsnip/tests/e2e/requests.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "gridsnip/codecs/image.h"
#include "gridsnip/codecs/jpeg_codec.h"
#include "gridsnip/tests/support/reference.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {
namespace {

int64_t Count(const Shape& shape) { return *ByteSize("shape", ElementType::kUint8, shape); }

template <typename Stored, typename Narrow = std::identity>
absl::Cord RandomBytes(int64_t count, uint32_t seed, Narrow narrow = {}) {
  std::mt19937 random(seed);
  std::vector<Stored> values(count);
  for (Stored& value : values) value = static_cast<Stored>(narrow(random() % 256));
  return absl::Cord(
      std::string(reinterpret_cast<const char*>(values.data()), count * sizeof(Stored)));
}

std::vector<ReferenceImage> ImagesOf(const SampleRequest& request) {
  std::vector<ReferenceImage> images;
  for (const Source& source : request.sources) {
    const auto* encoded = std::get_if<EncodedImage>(&source.content);
    const Tensor pixels =
        encoded != nullptr
            ? codecs::DecodeImage(std::string(encoded->file), request.image_options).value()
            : std::get<Tensor>(source.content);
    const Layout layout = source.layout.value_or(Layout::kChannelsLast);
    const bool first = layout == Layout::kChannelsFirst;
    Shape shape = pixels.shape;
    if (shape.size() == 2) shape.insert(first ? shape.begin() : shape.end(), 1);
    if (shape.size() == 3) shape.insert(shape.begin(), 1);
    if (first) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    const std::vector<double> values = pixels.Values<double>();
    const int64_t each = shape[1] * shape[2] * shape[3];
    for (int64_t n = 0; n < shape[0]; ++n) {
      images.push_back({shape[1], shape[2], shape[3], layout,
                        std::vector(values.begin() + n * each, values.begin() + (n + 1) * each),
                        source.scale});
    }
  }
  return images;
}

std::vector<int64_t> IndicesOf(const SampleRequest& request) {
  if (request.indices) return request.indices->Values<int64_t>();
  if (!request.counts) return std::vector<int64_t>(request.regions.shape[0]);
  std::vector<int64_t> indices;
  int64_t source = 0;
  for (const int64_t count : request.counts->Values<int64_t>()) {
    indices.insert(indices.end(), count, source++);
  }
  return indices;
}

// For pixels from 0 to 255. It allows for float32 coordinates, and for the output's rounding.
bool Agrees(double actual, double expected, ElementType type) {
  if (type == ElementType::kUint8) expected = std::clamp(expected, 0.0, 255.0);
  if (type == ElementType::kUint16) expected = std::max(expected, 0.0);
  double tolerance = IsFloating(type) ? 0.02 : 0.6;
  if (type == ElementType::kFloat16) tolerance += std::abs(expected) / 1024;
  if (type == ElementType::kBfloat16) tolerance += std::abs(expected) / 128;
  return std::abs(actual - expected) <= tolerance;
}

// Where a value lies in a dense image of `size`.
int64_t Index(const SampleReply& reply, Size size, int64_t y, int64_t x, int64_t channel) {
  return ReferenceImage{size.height, size.width, reply.channels, reply.layout}.Index(y, x, channel);
}

std::vector<std::vector<double>> RegionsOf(const SampleRequest& request) {
  const std::vector<double> numbers = request.regions.Values<double>();
  std::vector<std::vector<double>> regions(request.regions.shape[0]);
  for (size_t i = 0; i < numbers.size(); ++i) {
    regions[i / (numbers.size() / regions.size())].push_back(numbers[i]);
  }
  return regions;
}

// All of the reply but its values.
void ExpectGeometry(const SampleRequest& request, const SampleReply& reply) {
  const SampleOptions& options = request.options;
  const std::vector<ReferenceImage> images = ImagesOf(request);
  const std::vector<int64_t> indices = IndicesOf(request);
  std::vector<SourceInfo> sources;
  sources.reserve(images.size());
  for (const ReferenceImage& image : images) {
    sources.push_back({{image.height, image.width}, std::ranges::count(indices, sources.size())});
  }
  ASSERT_EQ(reply.sources, sources);
  ASSERT_EQ(reply.channels, images[0].channels);
  ASSERT_EQ(reply.layout, options.output_layout.value_or(images[0].layout));

  std::vector<Size> sizes;
  std::vector<int64_t> offsets;
  int64_t offset = 0;
  for (const std::vector<double>& region : RegionsOf(request)) {
    if (request.kind == RegionKind::kPoints) break;
    const int64_t n = std::ssize(sizes);
    sizes.push_back(
        request.kind == RegionKind::kGrid
            ? Size{request.regions.shape[1], request.regions.shape[2]}
            : ReferenceSize(request.kind, region, n, images[indices[n]].scale, options));
    if (options.packed) offsets.push_back(offset);
    offset += sizes[n].height * sizes[n].width * reply.channels;
  }
  ASSERT_EQ(reply.sizes, sizes);
  ASSERT_EQ(reply.offsets, offsets);
}

}  // namespace

Tensor RandomPixels(Shape shape, uint32_t seed, ElementType type) {
  const int64_t count = Count(shape);
  const auto bytes = [&] {
    switch (type) {
      case ElementType::kUint8:
        return RandomBytes<uint8_t>(count, seed);
      case ElementType::kUint16:
        return RandomBytes<uint16_t>(count, seed);
      case ElementType::kFloat16:
        return RandomBytes<_Float16>(count, seed);
      case ElementType::kBfloat16:
        return RandomBytes<uint16_t>(
            count, seed, [](float value) { return std::bit_cast<uint32_t>(value) >> 16; });
      case ElementType::kFloat32:
        return RandomBytes<float>(count, seed);
      case ElementType::kFloat64:
        return RandomBytes<double>(count, seed);
      case ElementType::kInt32:
        return RandomBytes<int32_t>(count, seed);
      default:
        return RandomBytes<int64_t>(count, seed);
    }
  };
  return {type, std::move(shape), bytes()};
}

Tensor RandomValues(Shape shape, uint32_t seed, float low, float high) {
  std::mt19937 random(seed);
  std::vector<float> values(Count(shape));
  for (float& value : values) value = std::uniform_real_distribution(low, high)(random);
  return Tensor::Of(std::move(shape), std::move(values));
}

SampleRequest BoxesRequest(uint32_t seed, Size image, int64_t count, Size crop) {
  return {.sources = {{RandomPixels({image.height, image.width, 3}, seed), Layout::kChannelsLast}},
          .kind = RegionKind::kBoxes,
          .regions = RandomValues({count, 4}, seed, 0, std::min(image.height, image.width)),
          .options = {.size = crop}};
}

SampleRequest JpegRequest(uint32_t seed) {
  SampleRequest request = BoxesRequest(seed);
  const Tensor& pixels = std::get<Tensor>(request.sources[0].content);
  request.sources[0] = {EncodedImage{absl::Cord(codecs::EncodeJpeg(pixels, 90).value())}};
  return request;
}

SampleRequest QuadsRequest() {
  return {
      .sources = {{RandomPixels({30, 41, 3}, 1), Layout::kChannelsLast},
                  {RandomPixels({52, 27, 3}, 2), Layout::kChannelsLast},
                  {RandomPixels({9, 9, 3}, 3), Layout::kChannelsLast}},
      .kind = RegionKind::kQuads,
      .regions = Tensor::Of<float>({3, 4, 2}, {2.3,  3.1,  35.7, 5.4, 33.2, 17.9, 3.6,  14.3,  //
                                               -4.2, -3.3, 45.1, 2.7, 47.3, 33.9, -2.6, 28.1,  //
                                               5.3,  4.4,  15.9, 5.2, 17.1, 48.6, 4.7,  45.8}),
      .counts = Tensor::Of<int32_t>({3}, {2, 1, 0}),
      .options = {.size = Size{7, 13}, .output_type = ElementType::kFloat32}};
}

Change UseRegions(RegionKind kind, const Tensor& regions) {
  return [=](SampleRequest& request) {
    request.kind = kind;
    request.regions = regions;
    if (ListsCoordinates(kind)) request.options.size = NaturalSize{};
  };
}

std::map<std::string, Change> EveryOption() {
  return {
      {"nearest", [](auto& r) { r.options.filter = Filter::kNearest; }},
      {"bicubic", [](auto& r) { r.options.filter = Filter::kBicubic; }},
      {"fill", [](auto& r) { r.options.padding = Padding::kZeros, r.options.fill = 77; }},
      {"reflection", [](auto& r) { r.options.padding = Padding::kReflection; }},
      {"cutoff", [](auto& r) { r.options.padding = Padding::kCutoff; }},
      {"roi", [](auto& r) { r.options.padding = Padding::kRoi; }},
      {"align corners", [](auto& r) { r.options.align_corners = true; }},
      {"3 samples", [](auto& r) { r.options.samples = 3; }},
      {"auto samples", [](auto& r) { r.options.samples = kAutoSamples; }},
      {"blended", [](auto& r) { r.options.quad_mapping = QuadMapping::kBilinear; }},
      {"turned", [](auto& r) { r.options.turn_ratio = 1.5; }},
      {"natural", [](auto& r) { r.options.size = NaturalSize{}, r.options.pad = -3; }},
      {"fixed height", [](auto& r) { r.options.size = FixedHeight{8, 15}; }},
      {"sizes", [](auto& r) { r.options.size = std::vector<Size>{{2, 3}, {5, 4}, {1, 9}}; }},
      {"packed", [](auto& r) { r.options.size = FixedHeight{8}, r.options.packed = true; }},
      {"padded width", [](auto& r) { r.options.padded_width = 20; }},
      {"channels first", [](auto& r) { r.options.output_layout = Layout::kChannelsFirst; }},
      {"channel order", [](auto& r) { r.options.channel_order = {2, 0, 1}; }},
      {"normalised", [](auto& r) { r.options.mean = {1, 20, 90}, r.options.stddev = {2}; }},
      {"scale", [](auto& r) { r.sources[1].scale = 0.5; }},
      {"indices",
       [](auto& r) { r.counts.reset(), r.indices = Tensor::Of<int64_t>({3}, {2, 0, 1}); }},
      {"grid", UseRegions(RegionKind::kGrid, RandomValues({3, 5, 6, 2}, 4, -1.2, 1.2))},
      {"points", UseRegions(RegionKind::kPoints, RandomValues({3, 2}, 5, -1, 1))},
      {"boxes", UseRegions(RegionKind::kBoxes, RandomValues({3, 4}, 6, 0, 30))},
      {"rotated", UseRegions(RegionKind::kRotatedBoxes, RandomValues({3, 5}, 7, 5, 25))},
      {"affine", UseRegions(RegionKind::kMatrices, RandomValues({3, 2, 3}, 8, -1, 1))},
  };
}

std::vector<double> ReferenceOutput(const SampleRequest& request, const SampleReply& reply) {
  const SampleOptions& options = request.options;
  const std::vector<ReferenceImage> images = ImagesOf(request);
  const std::vector<int64_t> indices = IndicesOf(request);
  const bool points = request.kind == RegionKind::kPoints;
  const int64_t row = reply.layout == Layout::kChannelsFirst ? 2 : 1;
  std::vector<double> output;
  int64_t n = 0;
  for (const std::vector<double>& region : RegionsOf(request)) {
    const Size size = points ? Size{1, 1} : reply.sizes[n];
    const Size slot = points || options.packed
                          ? size
                          : Size{reply.output.shape[row], reply.output.shape[row + 1]};
    const std::vector<double> crop =
        ReferenceCrop(images[indices[n++]], request.kind, region, size, options);
    const int64_t start = std::ssize(output);
    output.resize(start + slot.height * slot.width * reply.channels, options.pad);
    for (int64_t i = 0; i < std::ssize(crop); ++i) {
      const int64_t channel = i % reply.channels;
      const int64_t x = i / reply.channels % size.width;
      const int64_t y = i / reply.channels / size.width;
      output.at(start + Index(reply, slot, y, x, channel)) =
          crop[Index(reply, size, y, x, channel)];
    }
  }
  return output;
}

void ExpectMatchesReference(const SampleRequest& request, const SampleReply& reply) {
  ASSERT_NO_FATAL_FAILURE(ExpectGeometry(request, reply));
  const std::vector<double> expected = ReferenceOutput(request, reply);
  const std::vector<double> actual = reply.output.Values<double>();
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_TRUE(Agrees(actual[i], expected[i], reply.output.type))
        << actual[i] << " for " << expected[i] << " at " << i << " in "
        << ShapeText(reply.output.shape);
  }
}

}  // namespace gridsnip::testing

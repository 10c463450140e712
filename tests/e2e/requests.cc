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

void ExpectMatchesReference(const SampleRequest& request, const SampleReply& reply) {
  const SampleOptions& options = request.options;
  const std::vector<ReferenceImage> images = ImagesOf(request);
  const std::vector<int64_t> indices = IndicesOf(request);
  const std::vector<double> numbers = request.regions.Values<double>();
  const std::vector<double> output = reply.output.Values<double>();
  const int64_t regions = std::ssize(indices);

  std::vector<SourceInfo> sources;
  sources.reserve(images.size());
  for (const ReferenceImage& image : images) {
    sources.push_back({{image.height, image.width}, std::ranges::count(indices, sources.size())});
  }
  ASSERT_EQ(reply.sources, sources);
  ASSERT_EQ(reply.channels, images[0].channels);
  ASSERT_EQ(reply.layout, options.output_layout.value_or(images[0].layout));
  const bool points = request.kind == RegionKind::kPoints;
  ASSERT_EQ(reply.sizes.size(), points ? 0 : regions);
  ASSERT_EQ(reply.offsets.size(), options.packed && !points ? regions : 0);

  int64_t start = 0;
  for (int64_t n = 0; n < regions; ++n) {
    const int64_t each = std::ssize(numbers) / regions;
    const std::vector region(numbers.begin() + n * each, numbers.begin() + (n + 1) * each);
    const ReferenceImage& image = images[indices[n]];
    Size size{1, 1};
    Size slot = size;
    if (!points) {
      size = request.kind == RegionKind::kGrid
                 ? Size{request.regions.shape[1], request.regions.shape[2]}
                 : ReferenceSize(request.kind, region, n, image.scale, options);
      ASSERT_EQ(reply.sizes[n], size) << "region " << n;
      const int64_t row = reply.layout == Layout::kChannelsFirst ? 2 : 1;
      slot = options.packed ? size : Size{reply.output.shape[row], reply.output.shape[row + 1]};
      if (options.packed) {
        ASSERT_EQ(reply.offsets[n], start);
      }
    }
    const std::vector<double> crop = ReferenceCrop(image, request.kind, region, size, options);
    const int64_t values = slot.height * slot.width * reply.channels;
    for (int64_t i = 0; i < values; ++i) {
      const int64_t channel = i % reply.channels;
      const int64_t x = i / reply.channels % slot.width;
      const int64_t y = i / reply.channels / slot.width;
      const double expected =
          y < size.height && x < size.width ? crop[Index(reply, size, y, x, channel)] : options.pad;
      const double actual = output.at(start + Index(reply, slot, y, x, channel));
      ASSERT_TRUE(Agrees(actual, expected, reply.output.type))
          << actual << " for " << expected << " in region " << n << " at " << y << "," << x;
    }
    start += values;
  }
  EXPECT_EQ(start, output.size());
}

}  // namespace gridsnip::testing

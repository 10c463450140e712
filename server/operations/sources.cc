#include "gridsnip/server/operations/sources.h"

#include <utility>

#include "gridsnip/codecs/image.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::server {
namespace {

// The images of one source.
struct Images {
  ElementType type = ElementType::kUint8;
  int64_t channels = 1;
  int64_t count = 1;
  SourceShape shape;
  Input first;
};

absl::StatusOr<Images> OfTensor(Tensor& pixels, Layout layout, Staging* staging) {
  const Shape& shape = pixels.shape;
  const int64_t rank = std::ssize(shape);
  if (rank < 2 || rank > 4) {
    return Invalid("the shape is ", ShapeText(shape),
                   "; expected an image of rank 2 or 3, or a batch of rank 4");
  }
  const bool ends_in_channels = rank > 2 && layout == Layout::kChannelsLast;
  const int64_t row = rank - (ends_in_channels ? 3 : 2);
  Images images{.type = pixels.type, .shape = {shape[row], shape[row + 1], layout}};
  if (rank > 2) images.channels = ends_in_channels ? shape.back() : shape[row - 1];
  if (rank == 4) images.count = shape[0];
  if (staging != nullptr) images.first = staging->Add(std::move(pixels));
  return images;
}

absl::StatusOr<Images> OfFile(SampleRequest& request, int64_t index, const ServerLimits& limits,
                              Staging* staging) {
  Source& source = request.sources[index];
  if (source.layout == Layout::kChannelsFirst) {
    return Invalid("the layout is nchw, but encoded images decode to nhwc; ",
                   "options.output_layout sets that of the crops");
  }
  absl::Cord& file = std::get<EncodedImage>(source.content).file;
  GRIDSNIP_ASSIGN_OR_RETURN(const codecs::ImageHeader header,
                            ReadHeader(file, request.image_options, limits));
  Images images{
      .type = header.type, .channels = header.channels, .shape = {header.height, header.width}};
  if (staging != nullptr) {
    images.first = staging->AddImage(std::move(file), header, request.image_options, index);
  }
  return images;
}

}  // namespace

absl::StatusOr<codecs::ImageHeader> ReadHeader(absl::Cord& file, const ImageOptions& options,
                                               const ServerLimits& limits) {
  GRIDSNIP_ASSIGN_OR_RETURN(const codecs::ImageHeader header,
                            codecs::ReadImageHeader(file.Flatten(), options));
  if (header.height * header.width > limits.max_decoded_pixels) {
    return PastLimit("the image is ", header.height, " high and ", header.width,
                     " wide; the limit is ", limits.max_decoded_pixels,
                     " pixels (--max-decoded-pixels)");
  }
  return header;
}

absl::StatusOr<std::vector<Input>> ListImages(SampleRequest& request, const ServerLimits& limits,
                                              SampleSpec& spec, Staging* staging) {
  std::vector<Input> starts;
  for (int64_t i = 0; i < std::ssize(request.sources); ++i) {
    Source& source = request.sources[i];
    auto* pixels = std::get_if<Tensor>(&source.content);
    absl::StatusOr<Images> images = pixels != nullptr ? OfTensor(*pixels, *source.layout, staging)
                                                      : OfFile(request, i, limits, staging);
    if (!images.ok()) return InSource(i, images.status());
    if (i == 0) {
      spec.source_type = images->type;
      spec.channels = images->channels;
    } else if (images->type != spec.source_type || images->channels != spec.channels) {
      return Invalid("sources[", i, "] has ", images->channels, " channels of ", Name(images->type),
                     "; expected ", spec.channels, " of ", Name(spec.source_type),
                     ", as in sources[0]");
    }
    if (images->count > limits.max_sources - std::ssize(spec.sources)) {
      return PastLimit("there are more than ", limits.max_sources,
                       " source images, which is the limit (--max-sources)");
    }
    images->shape.scale = source.scale;
    spec.sources.insert(spec.sources.end(), images->count, images->shape);
    if (staging == nullptr) continue;
    const int64_t image_bytes =
        images->shape.height * images->shape.width * spec.channels * ElementSize(spec.source_type);
    for (int64_t n = 0; n < images->count; ++n) {
      starts.push_back({images->first.block, images->first.offset + n * image_bytes});
    }
  }
  return starts;
}

}  // namespace gridsnip::server

#include "gridsnip/proto/convert.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/functional/overload.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"

namespace gridsnip::proto {
namespace {

void WriteSize(Size size, v1::Size& message) {
  message.set_height(size.height);
  message.set_width(size.width);
}

Size ReadSize(const v1::Size& message) { return {message.height(), message.width()}; }

void WriteOutputSize(const OutputSize& size, v1::SampleOptions& message) {
  std::visit(absl::Overload{
                 [](NaturalSize) {},
                 [&](Size one) { WriteSize(one, *message.mutable_size()); },
                 [&](const FixedHeight& fixed) {
                   message.mutable_fixed_height()->set_height(fixed.height);
                   if (fixed.max_width) {
                     message.mutable_fixed_height()->set_max_width(*fixed.max_width);
                   }
                 },
                 [&](const std::vector<Size>& sizes) {
                   std::vector<int64_t> sides;
                   sides.reserve(2 * sizes.size());
                   for (const Size one : sizes) sides.insert(sides.end(), {one.height, one.width});
                   Write(Tensor::Of({std::ssize(sizes), 2}, std::move(sides)),
                         *message.mutable_sizes());
                 },
             },
             size);
}

absl::StatusOr<OutputSize> ReadOutputSize(const v1::SampleOptions& message) {
  if (message.has_size()) return ReadSize(message.size());
  if (message.has_fixed_height()) {
    FixedHeight fixed{message.fixed_height().height()};
    if (message.fixed_height().has_max_width()) {
      fixed.max_width = message.fixed_height().max_width();
    }
    return fixed;
  }
  if (!message.has_sizes()) return NaturalSize{};

  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor tensor, ReadIntegers("options.sizes", message.sizes()));
  if (tensor.place != nullptr) return Invalid("options.sizes is not inline; expected its data");
  if (tensor.shape.size() != 2 || tensor.shape[1] != 2) {
    return Invalid("options.sizes has shape ", ShapeText(tensor.shape), "; expected [N,2]");
  }
  const std::vector<int64_t> sides = tensor.Values<int64_t>();
  std::vector<Size> sizes(sides.size() / 2);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = {sides[2 * i], sides[2 * i + 1]};
  return sizes;
}

void WriteSource(const Source& source, v1::Source& message) {
  if (const auto* image = std::get_if<EncodedImage>(&source.content)) {
    message.set_encoded_image(image->file);
  } else {
    Write(std::get<Tensor>(source.content), *message.mutable_pixels());
  }
  if (source.layout) message.set_layout(WriteEnum<v1::Layout>(*source.layout));
  if (source.scale != 1) message.set_scale(source.scale);
}

// Errors start with the name of a field of the source.
absl::StatusOr<Source> ReadSource(const v1::Source& message, bool needs_pixels) {
  Source source;
  if (message.has_scale()) source.scale = message.scale();
  if (message.has_pixels()) {
    GRIDSNIP_ASSIGN_OR_RETURN(source.content, needs_pixels ? Read("pixels", message.pixels())
                                                           : ReadShape("pixels", message.pixels()));
    GRIDSNIP_ASSIGN_OR_RETURN(source.layout, ReadEnum<Layout>("layout", message.layout()));
  } else if (message.has_encoded_image()) {
    source.content = EncodedImage{message.encoded_image()};
    GRIDSNIP_RETURN_IF_ERROR(ReadEnumIfSet<Layout>("layout", message.layout(), source.layout));
  } else {
    return Invalid("content is unset; expected pixels or encoded_image");
  }
  return source;
}

absl::StatusOr<SampleRequest> ReadRequest(const v1::SampleRequest& message, bool needs_pixels) {
  SampleRequest request{.result = Read(message.result())};
  for (int i = 0; i < message.sources_size(); ++i) {
    absl::StatusOr<Source> source = ReadSource(message.sources(i), needs_pixels);
    if (!source.ok()) return Invalid("sources[", i, "].", source.status().message());
    request.sources.push_back(*std::move(source));
  }
  GRIDSNIP_ASSIGN_OR_RETURN(request.kind,
                            ReadEnum<RegionKind>("region_kind", message.region_kind()));
  GRIDSNIP_ASSIGN_OR_RETURN(request.regions, Read("regions", message.regions()));
  if (message.has_counts()) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.counts, ReadIntegers("counts", message.counts()));
  }
  if (message.has_indices()) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.indices, ReadIntegers("indices", message.indices()));
  }
  GRIDSNIP_ASSIGN_OR_RETURN(request.options, Read(message.options()));
  GRIDSNIP_ASSIGN_OR_RETURN(request.image_options, Read(message.image_options()));
  return request;
}

}  // namespace

void Write(const SampleOptions& options, v1::SampleOptions& message) {
  message.set_filter(WriteEnum<v1::Filter>(options.filter));
  if (options.padding) message.set_padding(WriteEnum<v1::Padding>(*options.padding));
  message.set_align_corners(options.align_corners);
  message.set_samples(options.samples);
  message.set_quad_mapping(WriteEnum<v1::QuadMapping>(options.quad_mapping));
  if (options.turn_ratio) message.set_turn_ratio(*options.turn_ratio);
  WriteOutputSize(options.size, message);
  message.set_packed(options.packed);
  if (options.padded_width) message.set_padded_width(*options.padded_width);
  if (options.output_type) {
    message.set_output_type(WriteEnum<v1::ElementType>(*options.output_type));
  }
  if (options.output_layout) {
    message.set_output_layout(WriteEnum<v1::Layout>(*options.output_layout));
  }
  WriteList(options.channel_order, *message.mutable_channel_order());
  WriteList(options.mean, *message.mutable_mean());
  WriteList(options.stddev, *message.mutable_stddev());
  message.set_fill(options.fill);
  message.set_pad(options.pad);
}

absl::StatusOr<SampleOptions> Read(const v1::SampleOptions& message) {
  SampleOptions options{.align_corners = message.align_corners(),
                        .packed = message.packed(),
                        .channel_order = ReadList(message.channel_order()),
                        .mean = ReadList(message.mean()),
                        .stddev = ReadList(message.stddev()),
                        .fill = message.fill(),
                        .pad = message.pad()};
  GRIDSNIP_RETURN_IF_ERROR(
      ReadEnumIfSet<Filter>("options.filter", message.filter(), options.filter));
  GRIDSNIP_RETURN_IF_ERROR(
      ReadEnumIfSet<Padding>("options.padding", message.padding(), options.padding));
  GRIDSNIP_RETURN_IF_ERROR(ReadEnumIfSet<QuadMapping>(
      "options.quad_mapping", message.quad_mapping(), options.quad_mapping));
  GRIDSNIP_RETURN_IF_ERROR(ReadEnumIfSet<ElementType>("options.output_type", message.output_type(),
                                                      options.output_type));
  GRIDSNIP_RETURN_IF_ERROR(ReadEnumIfSet<Layout>("options.output_layout", message.output_layout(),
                                                 options.output_layout));
  GRIDSNIP_ASSIGN_OR_RETURN(options.size, ReadOutputSize(message));
  if (message.has_samples()) options.samples = message.samples();
  if (message.has_turn_ratio()) options.turn_ratio = message.turn_ratio();
  if (message.has_padded_width()) options.padded_width = message.padded_width();
  return options;
}

void Write(const ImageOptions& options, v1::ImageOptions& message) {
  message.set_color_mode(WriteEnum<v1::ColorMode>(options.color_mode));
  message.mutable_background()->Assign(options.background.begin(), options.background.end());
}

absl::StatusOr<ImageOptions> Read(const v1::ImageOptions& message) {
  ImageOptions options;
  GRIDSNIP_RETURN_IF_ERROR(ReadEnumIfSet<ColorMode>("image_options.color_mode",
                                                    message.color_mode(), options.color_mode));
  const auto& background = message.background();
  if (background.empty()) return options;
  if (background.size() != 3 || std::ranges::max(background) > 255) {
    return Invalid("image_options.background is ",
                   ShapeText(Shape(background.begin(), background.end())),
                   "; expected three values from 0 to 255");
  }
  std::ranges::copy(background, options.background.begin());
  return options;
}

void Write(const SampleRequest& request, v1::SampleRequest& message) {
  for (const Source& source : request.sources) WriteSource(source, *message.add_sources());
  message.set_region_kind(WriteEnum<v1::RegionKind>(request.kind));
  Write(request.regions, *message.mutable_regions());
  if (request.counts) Write(*request.counts, *message.mutable_counts());
  if (request.indices) Write(*request.indices, *message.mutable_indices());
  Write(request.options, *message.mutable_options());
  Write(request.image_options, *message.mutable_image_options());
  WriteResultPlace(request.result, message);
}

absl::StatusOr<SampleRequest> Read(const v1::SampleRequest& message) {
  return ReadRequest(message, /*needs_pixels=*/true);
}

void Write(const SampleReply& reply, v1::SampleResponse& message) {
  Write(reply.output, *message.mutable_output());
  message.set_layout(WriteEnum<v1::Layout>(reply.layout));
  message.set_channels(reply.channels);
  for (const Size size : reply.sizes) {
    message.add_heights(size.height);
    message.add_widths(size.width);
  }
  WriteList(reply.offsets, *message.mutable_offsets());
  WriteList(reply.degenerate, *message.mutable_degenerate());
  for (const SourceInfo& source : reply.sources) {
    v1::SourceInfo& info = *message.add_sources();
    WriteSize(source.size, *info.mutable_size());
    info.set_regions(source.regions);
  }
  Write(reply.stats, *message.mutable_stats());
}

absl::StatusOr<SampleReply> Read(const v1::SampleResponse& message) {
  SampleReply reply{.channels = message.channels(),
                    .offsets = ReadList(message.offsets()),
                    .degenerate = ReadList(message.degenerate()),
                    .stats = Read(message.stats())};
  GRIDSNIP_ASSIGN_OR_RETURN(reply.output, Read("output", message.output()));
  GRIDSNIP_ASSIGN_OR_RETURN(reply.layout, ReadEnum<Layout>("layout", message.layout()));
  if (message.heights_size() != message.widths_size()) {
    return Invalid("the reply has ", message.heights_size(), " heights and ", message.widths_size(),
                   " widths; expected as many of each");
  }
  reply.sizes.resize(message.heights_size());
  for (int i = 0; i < message.heights_size(); ++i) {
    reply.sizes[i] = {message.heights(i), message.widths(i)};
  }
  for (const v1::SourceInfo& info : message.sources()) {
    reply.sources.push_back({ReadSize(info.size()), info.regions()});
  }
  return reply;
}

void Write(const SampleBackwardRequest& request, v1::SampleBackwardRequest& message) {
  Write(request.forward, *message.mutable_forward());
  if (!request.options.regions) {
    for (v1::Source& source : *message.mutable_forward()->mutable_sources()) {
      if (source.has_pixels()) source.mutable_pixels()->clear_storage();
    }
  }
  Write(request.output_gradient, *message.mutable_output_gradient());
  v1::GradientOptions& options = *message.mutable_options();
  options.set_sources(request.options.sources);
  options.set_regions(request.options.regions);
  options.set_repeatable(request.options.repeatable);
  WriteResultPlace(request.result, message);
}

absl::StatusOr<SampleBackwardRequest> Read(const v1::SampleBackwardRequest& message) {
  const v1::GradientOptions& options = message.options();
  SampleBackwardRequest request{
      .options = {.regions = options.regions(), .repeatable = options.repeatable()},
      .result = Read(message.result())};
  if (options.has_sources()) request.options.sources = options.sources();
  GRIDSNIP_ASSIGN_OR_RETURN(request.forward,
                            ReadRequest(message.forward(), /*needs_pixels=*/options.regions()));
  GRIDSNIP_ASSIGN_OR_RETURN(request.output_gradient,
                            Read("output_gradient", message.output_gradient()));
  return request;
}

void Write(const SampleBackwardReply& reply, v1::SampleBackwardResponse& message) {
  for (const Tensor& gradient : reply.source_gradients) {
    Write(gradient, *message.add_source_gradients());
  }
  if (reply.region_gradient) Write(*reply.region_gradient, *message.mutable_region_gradient());
  WriteList(reply.degenerate, *message.mutable_degenerate());
  Write(reply.stats, *message.mutable_stats());
}

absl::StatusOr<SampleBackwardReply> Read(const v1::SampleBackwardResponse& message) {
  SampleBackwardReply reply{.degenerate = ReadList(message.degenerate()),
                            .stats = Read(message.stats())};
  for (const v1::Tensor& gradient : message.source_gradients()) {
    GRIDSNIP_ASSIGN_OR_RETURN(reply.source_gradients.emplace_back(),
                              Read("source_gradients", gradient));
  }
  if (message.has_region_gradient()) {
    GRIDSNIP_ASSIGN_OR_RETURN(reply.region_gradient,
                              Read("region_gradient", message.region_gradient()));
  }
  return reply;
}

}  // namespace gridsnip::proto

#include "gridsnip/kernels/torch/arguments.h"

#include <algorithm>
#include <string>

#include "gridsnip/core/names.h"
#include "gridsnip/core/torch_types.h"

namespace gridsnip::ops {
namespace {

auto RegionFields(auto& a) {
  return std::tie(a.images, a.regions, a.kind, a.size, a.indices, a.counts, a.layout, a.scales,
                  a.samples, a.quad_mapping, a.turn_ratio, a.sizes, a.max_width, a.padded_width,
                  a.packed, a.pad);
}

auto PixelFields(auto& a) {
  return std::tie(a.filter, a.padding, a.align_corners, a.fill, a.mean, a.std, a.channel_order,
                  a.dtype, a.output_layout);
}

template <typename Enum>
Enum Parse(std::string_view what, std::string_view name) {
  return ValueOrThrow(ParseName<Enum>(what, name));
}

OutputSize SizeOf(const CropArguments& arguments) {
  const std::vector<int64_t>& size = arguments.size;
  TORCH_CHECK_VALUE(size.size() <= 2, "size is ", ShapeText(size),
                    "; expected [], [height] or [height, width]");
  TORCH_CHECK_VALUE(!arguments.max_width || size.size() == 1, "max_width needs size=[height]");
  TORCH_CHECK_VALUE(!arguments.sizes || size.empty(),
                    "both size and sizes are given; expected one of them");
  if (size.size() == 2) return Size{size[0], size[1]};
  if (size.size() == 1) return FixedHeight{size[0], arguments.max_width};
  if (!arguments.sizes) return NaturalSize{};
  TORCH_CHECK_VALUE(arguments.sizes->dim() == 2 && arguments.sizes->size(1) == 2 &&
                        !arguments.sizes->is_floating_point(),
                    "sizes has shape ", arguments.sizes->sizes(),
                    "; expected integers of shape [N,2]");
  const at::Tensor pairs = DenseOn(at::kCPU, at::kLong, *arguments.sizes);
  const auto* first = static_cast<const Size*>(pairs.const_data_ptr());
  return std::vector<Size>(first, first + pairs.size(0));
}

}  // namespace

torch::jit::Stack ToStack(const CropArguments& arguments) {
  torch::jit::Stack stack;
  const auto fields = std::tuple_cat(RegionFields(arguments), PixelFields(arguments));
  stack.reserve(2 * std::tuple_size_v<decltype(fields)>);
  std::apply([&](const auto&... field) { (stack.emplace_back(field), ...); }, fields);
  return stack;
}

void PopPixelArguments(torch::jit::Stack& stack, CropArguments& arguments) {
  std::apply([&](auto&... field) { torch::jit::pop(stack, field...); }, PixelFields(arguments));
}

CropArguments PopArguments(torch::jit::Stack& stack) {
  CropArguments arguments;
  PopPixelArguments(stack, arguments);
  std::apply([&](auto&... field) { torch::jit::pop(stack, field...); }, RegionFields(arguments));
  return arguments;
}

void Throw(const absl::Status& status) {
  TORCH_CHECK_VALUE(!absl::IsInvalidArgument(status), status.message());
  TORCH_CHECK(status.ok(), status.message());
}

at::ScalarType ScalarTypeOf(ElementType type) { return kTorchTypes[static_cast<size_t>(type)]; }

ElementType ElementTypeOf(at::ScalarType type, std::string_view what) {
  const auto* found = std::ranges::find(kTorchTypes, type);
  TORCH_CHECK_VALUE(found != kTorchTypes.end(), "the type of ", what, " is ", type,
                    ", which is not supported");
  return static_cast<ElementType>(found - kTorchTypes.begin());
}

at::Tensor DenseOn(at::Device device, at::ScalarType type, const at::Tensor& tensor) {
  // Even a `to` that changes nothing goes through the dispatcher.
  const bool converted = tensor.device() == device && tensor.scalar_type() == type;
  return (converted ? tensor : tensor.to(device, type)).contiguous();
}

Dimensions DimensionsOf(const at::Tensor& image, const CropArguments& arguments) {
  TORCH_CHECK_VALUE(image.dim() == 3 || image.dim() == 4, "an image has shape ", image.sym_sizes(),
                    "; expected 3 dimensions, or 4 for a batch");
  const int64_t first = image.dim() - 3;
  return Parse<Layout>("layout", arguments.layout) == Layout::kChannelsFirst
             ? Dimensions{first, first + 1, first + 2}
             : Dimensions{first + 2, first, first + 1};
}

Layout MemoryLayoutOf(const at::Tensor& image, Dimensions dimensions) {
  return image.sym_stride(dimensions.channel) == 1 ? Layout::kChannelsLast : Layout::kChannelsFirst;
}

SampleSpec OptionsSpec(const CropArguments& arguments) {
  TORCH_CHECK_VALUE(!arguments.images.empty(), "images is empty; expected at least one");
  const at::Tensor& image = arguments.images[0];
  SampleSpec spec;
  spec.source_type = ElementTypeOf(image.scalar_type(), "the images");
  spec.channels =
      image.sym_size(DimensionsOf(image, arguments).channel).guard_int(__FILE__, __LINE__);
  spec.box_rule = arguments.kind == kAlignedRois     ? BoxRule::kRoiAligned
                  : arguments.kind == kUnalignedRois ? BoxRule::kRoiUnaligned
                                                     : BoxRule::kPlain;
  spec.kind = spec.box_rule == BoxRule::kPlain ? Parse<RegionKind>("kind", arguments.kind)
                                               : RegionKind::kBoxes;
  TORCH_CHECK_VALUE(std::in_range<int>(arguments.samples), "samples is ", arguments.samples,
                    "; expected 0 to ", kMaxSamplesEachWay);
  spec.options = {.filter = Parse<Filter>("filter", arguments.filter),
                  .align_corners = arguments.align_corners,
                  .samples = static_cast<int>(arguments.samples),
                  .quad_mapping = Parse<QuadMapping>("quad_mapping", arguments.quad_mapping),
                  .turn_ratio = arguments.turn_ratio,
                  .size = SizeOf(arguments),
                  .packed = arguments.packed,
                  .padded_width = arguments.padded_width,
                  .output_layout = Parse<Layout>(
                      "output_layout", arguments.output_layout.value_or(arguments.layout)),
                  .channel_order = arguments.channel_order,
                  .mean = arguments.mean,
                  .stddev = arguments.std,
                  .fill = arguments.fill,
                  .pad = arguments.pad};
  if (arguments.padding) spec.options.padding = Parse<Padding>("padding", *arguments.padding);
  if (arguments.dtype) spec.options.output_type = ElementTypeOf(*arguments.dtype, "the output");
  return spec;
}

}  // namespace gridsnip::ops

#include "gridsnip/kernels/option_checks.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {
namespace {

bool FitsFloat(double value) { return std::fabs(value) <= FLT_MAX; }

absl::Status CheckSources(const SampleSpec& spec) {
  if (!IsPixelType(spec.source_type)) {
    return Invalid("the sources' type is ", Name(spec.source_type),
                   "; expected uint8, uint16, float16, bfloat16, float32 or float64");
  }
  if (spec.channels < (spec.sources.empty() ? 0 : 1)) {
    return Invalid("the sources have ", spec.channels, " channels; expected at least 1");
  }
  if (spec.channels > kMaxChannels) {
    return PastLimit("the sources have ", spec.channels, " channels; the limit is ", kMaxChannels);
  }
  for (size_t i = 0; i < spec.sources.size(); ++i) {
    const auto& [height, width, layout, scale] = spec.sources[i];
    if (height < 1 || width < 1) {
      return Invalid("sources[", i, "] is ", height, " high and ", width,
                     " wide; expected at least one pixel");
    }
    if (std::max(height, width) > kMaxSide ||
        height * width > std::numeric_limits<uint32_t>::max() ||
        width * spec.channels > std::numeric_limits<int32_t>::max()) {
      return PastLimit("sources[", i, "] is ", height, " high and ", width, " wide; the limit is ",
                       kMaxSide, " pixels a side, 2^32 in all, and 2^31 values a row");
    }
    if (!(scale > 0 && FitsFloat(scale))) {
      return Invalid("sources[", i, "].scale is ", scale, "; expected a finite number above 0");
    }
    if (scale != 1 && !HasOutline(spec.kind)) {
      return Invalid("sources[", i, "].scale is ", scale,
                     ", but only boxes, rotated boxes and quads are scaled, not ", Name(spec.kind));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSampling(RegionKind kind, const SampleOptions& options) {
  if (options.samples < 0) {
    return Invalid("samples is ", options.samples, "; expected auto or at least 1");
  }
  if (options.samples > kMaxSamplesEachWay) {
    return PastLimit("samples is ", options.samples, "; the limit is ", kMaxSamplesEachWay);
  }
  if (options.samples > 1 && ListsCoordinates(kind)) {
    return Invalid("samples is ", options.samples, "; expected 1 for ", Name(kind));
  }
  if (options.align_corners && kind == RegionKind::kMatrices) {
    return Invalid("align_corners does not apply to matrices, which work on pixel centres");
  }
  if (options.quad_mapping != QuadMapping::kPerspective && kind != RegionKind::kQuads) {
    return Invalid("quad_mapping applies to quads, not to ", Name(kind));
  }
  if (options.turn_ratio && !HasOutline(kind)) {
    return Invalid("turn_ratio applies to boxes, rotated boxes and quads, not to ", Name(kind));
  }
  if (options.turn_ratio && !(*options.turn_ratio > 0)) {
    return Invalid("turn_ratio is ", *options.turn_ratio, "; expected a number above 0");
  }
  if (!FitsFloat(options.fill)) {
    return Invalid("fill is ", options.fill, "; expected a finite number that fits in float32");
  }
  return absl::OkStatus();
}

absl::Status CheckPerChannel(std::string_view name, const std::vector<double>& values,
                             int64_t channels) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    return Invalid(name, " has ", values.size(), " values; expected 1, or one for each of ",
                   channels, " channels");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (!FitsFloat(values[i])) {
      return Invalid(name, "[", i, "] is ", values[i], "; expected a finite number");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ChannelRule<double>>> ChannelRules(const SampleOptions& options,
                                                              int64_t channels) {
  const std::vector<int64_t>& order = options.channel_order;
  std::vector<ChannelRule<double>> rules;
  if (channels == 0 || (order.empty() && options.mean.empty() && options.stddev.empty()))
    return rules;
  GRIDSNIP_RETURN_IF_ERROR(CheckPerChannel("mean", options.mean, channels));
  GRIDSNIP_RETURN_IF_ERROR(CheckPerChannel("stddev", options.stddev, channels));
  if (!order.empty() && std::ssize(order) != channels) {
    return Invalid("channel_order has ", order.size(), " elements; expected one for each of ",
                   channels, " channels");
  }
  rules.resize(channels, {.destination = -1});
  for (int32_t output = 0; output < channels; ++output) {
    const int64_t source = order.empty() ? output : order[output];
    if (source < 0 || source >= channels || rules[source].destination >= 0) {
      return Invalid("channel_order[", output, "] is ", source, "; expected each of 0 to ",
                     channels - 1, " once");
    }
    const auto pick = [&](const std::vector<double>& values, double absent) {
      return values.empty() ? absent : values[output % values.size()];
    };
    const double stddev = pick(options.stddev, 1);
    rules[source] = {1 / stddev, -pick(options.mean, 0) / stddev, output};
    if (!FitsFloat(rules[source].scale) || !FitsFloat(rules[source].bias)) {
      return Invalid("stddev[", output % options.stddev.size(), "] is ", stddev,
                     "; expected a number that can be divided by");
    }
  }
  return rules;
}

absl::StatusOr<ElementType> OutputType(const SampleSpec& spec) {
  const SampleOptions& options = spec.options;
  const bool normalised = !options.mean.empty() || !options.stddev.empty();
  const ElementType type = options.output_type.value_or(
      normalised && !IsFloating(spec.source_type) ? ElementType::kFloat32 : spec.source_type);
  if (!IsPixelType(type)) {
    return Invalid("output_type is ", Name(type),
                   "; expected uint8, uint16, float16, bfloat16, float32 or float64");
  }
  const double most = type == ElementType::kUint8 ? 255 : 65535;
  if (!IsFloating(type) && options.pad != std::clamp(std::floor(options.pad), 0.0, most)) {
    return Invalid("pad is ", options.pad, "; expected a whole number from 0 to ", most, " for ",
                   Name(type));
  }
  return type;
}

absl::StatusOr<Layout> OutputLayout(const SampleSpec& spec) {
  if (spec.kind == RegionKind::kPoints) return Layout::kChannelsLast;
  if (spec.options.output_layout) return *spec.options.output_layout;
  if (spec.sources.empty()) return Layout::kChannelsLast;
  for (size_t i = 1; i < spec.sources.size(); ++i) {
    if (spec.sources[i].layout != spec.sources[0].layout) {
      return Invalid("sources[0] and sources[", i, "] differ in layout; expected an output_layout");
    }
  }
  return spec.sources[0].layout;
}

}  // namespace

absl::Status PlanOptions(const SampleSpec& spec, SamplePlan& plan) {
  const SampleOptions& options = spec.options;
  GRIDSNIP_RETURN_IF_ERROR(CheckSources(spec));
  GRIDSNIP_RETURN_IF_ERROR(CheckSampling(spec.kind, options));
  GRIDSNIP_ASSIGN_OR_RETURN(plan.channel_rules, ChannelRules(options, spec.channels));
  GRIDSNIP_ASSIGN_OR_RETURN(plan.output_type, OutputType(spec));
  GRIDSNIP_ASSIGN_OR_RETURN(plan.output_layout, OutputLayout(spec));
  plan.key = {spec.source_type, options.filter};
  plan.sources = spec.sources;
  plan.settings = {.fill = options.fill,
                   .pad = options.pad,
                   .turn_ratio = options.turn_ratio.value_or(0),
                   .sources = static_cast<int32_t>(spec.sources.size()),
                   .channels = static_cast<int32_t>(spec.channels),
                   .samples = options.samples,
                   .kind = spec.kind,
                   .box_rule = spec.box_rule,
                   .quad_mapping = options.quad_mapping,
                   .padding = options.padding.value_or(HasOutline(spec.kind) ? Padding::kBorder
                                                                             : Padding::kZeros),
                   .align_corners = options.align_corners,
                   .packed = options.packed || spec.kind == RegionKind::kPoints,
                   .output_type = plan.output_type,
                   .output_layout = plan.output_layout};
  return absl::OkStatus();
}

}  // namespace gridsnip

#include "gridsnip/kernels/sparse_conv_plan.h"

#include <algorithm>
#include <string_view>

#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {
namespace {

absl::Status PlanOperands(const SparseConvSpec& spec, SparseConvPlan& plan) {
  if (!IsFloating(spec.type)) {
    return Invalid("features is ", Name(spec.type),
                   "; expected float16, bfloat16, float32 or float64");
  }
  const Shape& features = spec.features_shape;
  const Shape& filters = spec.filters_shape;
  GRIDSNIP_RETURN_IF_ERROR(ByteSize("features", spec.type, features).status());
  GRIDSNIP_ASSIGN_OR_RETURN(const int64_t filter_bytes, ByteSize("filters", spec.type, filters));
  if (features.size() != 2) {
    return Invalid("features has shape ", ShapeText(features), "; expected [N,Cin]");
  }
  if ((filters.size() != 4 && filters.size() != 5) || filter_bytes == 0) {
    return Invalid("filters has shape ", ShapeText(filters),
                   "; expected [k,k,Cin,Cout] or [k,k,k,Cin,Cout], with no dimension of 0");
  }
  const int64_t in_channels = filters[filters.size() - 2];
  const int64_t out_channels = filters.back();
  if (in_channels != features[1]) {
    return Invalid("filters has shape ", ShapeText(filters), "; expected [k...,", features[1],
                   ",Cout] for features of shape ", ShapeText(features));
  }
  if (spec.bias_shape && *spec.bias_shape != Shape{out_channels}) {
    return Invalid("bias has shape ", ShapeText(*spec.bias_shape), "; expected [", out_channels,
                   "]");
  }
  const int64_t taps = filter_bytes / ElementSize(spec.type) / in_channels / out_channels;
  if (taps > kMaxKernelTaps) {
    return PastLimit("filters has ", taps, " taps; the limit is ", kMaxKernelTaps);
  }
  GRIDSNIP_RETURN_IF_ERROR(CheckCount("rows of features", features[0]));
  GRIDSNIP_RETURN_IF_ERROR(
      CheckCount("channels over all taps", taps * std::max(in_channels, out_channels)));
  plan.inputs = static_cast<int32_t>(features[0]);
  plan.taps = static_cast<int32_t>(taps);
  plan.in_channels = static_cast<int32_t>(in_channels);
  plan.out_channels = static_cast<int32_t>(out_channels);
  return absl::OkStatus();
}

absl::Status PlanGivenRulebook(const SparseConvSpec& spec, SparseConvPlan& plan) {
  const Shape& shape = spec.rulebook_shape;
  const std::string_view name = plan.has_pairs ? "pairs" : "neighbours";
  GRIDSNIP_RETURN_IF_ERROR(ByteSize(name, ElementType::kInt32, shape).status());
  const int64_t length = shape.empty() ? 0 : shape.back();
  if (shape != (plan.has_pairs ? Shape{plan.taps, 2, length} : Shape{plan.taps, length})) {
    return Invalid(name, " has shape ", ShapeText(shape), "; expected [", plan.taps,
                   plan.has_pairs ? ",2" : "", ",M] for filters of shape ",
                   ShapeText(spec.filters_shape));
  }
  if (plan.has_pairs && *spec.counts_shape != Shape{plan.taps}) {
    return Invalid("counts has shape ", ShapeText(*spec.counts_shape), "; expected [", plan.taps,
                   "]");
  }
  GRIDSNIP_RETURN_IF_ERROR(CheckCount("entries for each tap of the rulebook", length));
  plan.rulebook_length = static_cast<int32_t>(length);
  if (!plan.has_pairs && (spec.inverse || spec.submanifold) && length != plan.inputs) {
    return Invalid("neighbours has shape ", ShapeText(shape), "; expected [", plan.taps, ",",
                   plan.inputs, "], a column for each row of features, in ",
                   spec.inverse ? "an inverse" : "a submanifold", " convolution");
  }
  return absl::OkStatus();
}

absl::StatusOr<int32_t> OutputCount(const SparseConvSpec& spec, const SparseConvPlan& plan) {
  if (spec.submanifold || !plan.NeedsListing()) {
    const int32_t implied = spec.submanifold ? plan.inputs : plan.rulebook_length;
    if (spec.outputs.value_or(implied) == implied) return implied;
    return Invalid("the number of outputs is ", *spec.outputs, "; expected ", implied,
                   spec.submanifold ? ", that of the inputs, in a submanifold convolution"
                                    : ", that of the rulebook");
  }
  if (!spec.outputs) {
    return Invalid("the number of outputs is missing; expected it with ",
                   plan.has_pairs ? "pairs" : "an inverse convolution");
  }
  if (*spec.outputs < 0) {
    return Invalid("the number of outputs is ", *spec.outputs, "; expected at least 0");
  }
  GRIDSNIP_RETURN_IF_ERROR(CheckCount("outputs", *spec.outputs));
  return static_cast<int32_t>(*spec.outputs);
}

absl::Status PlanSizes(const WorkLimits& limits, SparseConvPlan& plan) {
  plan.output_shape = {plan.outputs, plan.out_channels};
  GRIDSNIP_ASSIGN_OR_RETURN(plan.output_bytes,
                            ByteSize("the output", plan.type, plan.output_shape));
  GRIDSNIP_RETURN_IF_ERROR(CheckReplySize("the output", plan.output_bytes, limits));
  plan.neighbours_bytes = int64_t{plan.taps} * plan.outputs * int64_t{sizeof(int32_t)};
  GRIDSNIP_RETURN_IF_ERROR(CheckReplySize("the rulebook", plan.neighbours_bytes, limits));

  const int64_t depth = int64_t{plan.taps} * plan.in_channels;
  if (__builtin_mul_overflow(depth * plan.out_channels, plan.outputs, &plan.multiply_adds) ||
      plan.multiply_adds > limits.max_multiply_adds) {
    return PastLimit(
        "the request takes ", static_cast<double>(depth) * plan.out_channels * plan.outputs,
        " multiply-adds; the limit is ", limits.max_multiply_adds, " (--max-multiply-adds)");
  }
  if (plan.outputs == 0) return absl::OkStatus();
  const int64_t groups = (plan.out_channels + kPackedChannels - 1) / kPackedChannels;
  GRIDSNIP_ASSIGN_OR_RETURN(
      plan.cpu_workspace_bytes,
      ByteSize("the packed filters", CoordinateType(plan.type), {depth, groups, kPackedChannels}));
  return absl::OkStatus();
}

// Checks the caller's neighbours, which name voxels below `voxels`.
absl::Status CheckRange(const SparseConvPlan& plan, const int32_t* neighbours, int32_t voxels) {
  const absl::Span<const int32_t> all(neighbours, int64_t{plan.taps} * plan.rulebook_length);
  const auto is_bad = [&](int32_t voxel) { return (voxel < -1) | (voxel >= voxels); };
  // Unlike a search, this is vectorised.
  int any = 0;
  for (const int32_t voxel : all) any |= is_bad(voxel);
  if (any == 0) return absl::OkStatus();
  const int64_t at = std::ranges::find_if(all, is_bad) - all.begin();
  return Invalid("neighbours[", at / plan.rulebook_length, ",", at % plan.rulebook_length, "] is ",
                 all[at], "; expected at least -1 and less than ", voxels);
}

absl::Status RepeatedOutput(int32_t output, int64_t tap) {
  return Invalid("output ", output, " occurs twice under tap ", tap, "; expected at most once");
}

absl::Status ListPairs(const SparseConvPlan& plan, GivenRulebook given, int64_t tap,
                       int32_t* listed) {
  const int32_t count = given.counts[tap];
  if (count < 0 || count > plan.rulebook_length) {
    return Invalid("counts[", tap, "] is ", count, "; expected 0 to ", plan.rulebook_length,
                   ", the last dimension of pairs");
  }
  const int input_row = plan.inverse ? 1 : 0;
  const int32_t* inputs = given.pairs_or_neighbours + (2 * tap + input_row) * plan.rulebook_length;
  const int32_t* outputs =
      given.pairs_or_neighbours + (2 * tap + 1 - input_row) * plan.rulebook_length;
  for (int32_t pair = 0; pair < count; ++pair) {
    const auto out_of_range = [&](int row, int32_t value, int32_t end, std::string_view what) {
      return Invalid("pairs[", tap, ",", row, ",", pair, "] is ", value,
                     "; expected at least 0 and less than the number of ", what, ", ", end);
    };
    const int32_t input = inputs[pair];
    const int32_t output = outputs[pair];
    if (input < 0 || input >= plan.inputs) {
      return out_of_range(input_row, input, plan.inputs, "inputs");
    }
    if (output < 0 || output >= plan.outputs) {
      return out_of_range(1 - input_row, output, plan.outputs, "outputs");
    }
    if (listed[output] >= 0) return RepeatedOutput(output, tap);
    listed[output] = input;
  }
  return absl::OkStatus();
}

absl::Status ListInverse(const SparseConvPlan& plan, GivenRulebook given, int64_t tap,
                         int32_t* listed) {
  const int32_t* outputs = given.pairs_or_neighbours + tap * plan.inputs;
  for (int32_t input = 0; input < plan.inputs; ++input) {
    const int32_t output = outputs[input];
    if (output < 0) continue;
    if (listed[output] >= 0) return RepeatedOutput(output, tap);
    listed[output] = input;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SparseConvPlan> PlanSparseConv(const SparseConvSpec& spec,
                                              const WorkLimits& limits) {
  SparseConvPlan plan = {.type = spec.type,
                         .relu = spec.relu,
                         .has_pairs = spec.counts_shape.has_value(),
                         .inverse = spec.inverse};
  GRIDSNIP_RETURN_IF_ERROR(PlanOperands(spec, plan));
  GRIDSNIP_RETURN_IF_ERROR(PlanGivenRulebook(spec, plan));
  GRIDSNIP_ASSIGN_OR_RETURN(plan.outputs, OutputCount(spec, plan));
  GRIDSNIP_RETURN_IF_ERROR(PlanSizes(limits, plan));
  return plan;
}

absl::Status CheckNeighbours(const SparseConvPlan& plan, const int32_t* neighbours) {
  return CheckRange(plan, neighbours, plan.inputs);
}

absl::Status ListNeighbours(const SparseConvPlan& plan, GivenRulebook given, int32_t* neighbours) {
  if (!plan.has_pairs) {
    GRIDSNIP_RETURN_IF_ERROR(CheckRange(plan, given.pairs_or_neighbours, plan.outputs));
  }
  for (int64_t tap = 0; tap < plan.taps; ++tap) {
    int32_t* listed = neighbours + tap * plan.outputs;
    std::fill_n(listed, plan.outputs, -1);
    GRIDSNIP_RETURN_IF_ERROR((plan.has_pairs ? ListPairs : ListInverse)(plan, given, tap, listed));
  }
  return absl::OkStatus();
}

}  // namespace gridsnip

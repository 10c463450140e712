#include "gridsnip/kernels/torch/sparse.h"

#include <ATen/ops/empty.h>

#include "gridsnip/kernels/sparse_conv_plan.h"
#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/devices.h"
#include "gridsnip/kernels/torch/typed_operator.h"

namespace gridsnip::ops {
namespace {

// The arguments of either operator. `Count` is int64_t, or SymInt where shapes are inferred.
template <typename Count>
struct Convolution {
  const at::Tensor& features;
  const at::Tensor& filters;
  const at::Tensor* bias;  // may be null
  const at::Tensor& rulebook;
  const at::Tensor* counts;  // null unless the rulebook is mmcv's pairs
  std::optional<Count> outputs;
  bool relu;
  bool inverse;
  bool submanifold;

  void CheckTypesAndDevices() const {
    const at::Device device = features.device();
    CheckTypeAndDevice(filters, "filters", features.scalar_type(), device);
    if (bias) CheckTypeAndDevice(*bias, "bias", features.scalar_type(), device);
    CheckTypeAndDevice(rulebook, counts ? "indice_pairs" : "neighbours", at::kInt, device);
    // mmcv's layers move the pairs to the device, and leave their counts where they were made.
    if (counts) {
      CheckTypeAndDevice(*counts, "indice_num", at::kInt,
                         counts->is_cpu() ? counts->device() : device);
    }
  }
};

const at::Tensor* IfGiven(const std::optional<at::Tensor>& tensor) {
  return tensor && tensor->defined() ? &*tensor : nullptr;
}

SparseConvPlan PlanOf(const Convolution<int64_t>& call) {
  const auto shape = [](const at::Tensor* tensor) {
    return tensor ? std::optional(tensor->sizes().vec()) : std::nullopt;
  };
  return ValueOrThrow(
      PlanSparseConv({.type = ElementTypeOf(call.features.scalar_type(), "features"),
                      .features_shape = call.features.sizes().vec(),
                      .filters_shape = call.filters.sizes().vec(),
                      .bias_shape = shape(call.bias),
                      .relu = call.relu,
                      .rulebook_shape = call.rulebook.sizes().vec(),
                      .counts_shape = shape(call.counts),
                      .outputs = call.outputs,
                      .inverse = call.inverse,
                      .submanifold = call.submanifold},
                     kNoLimits));
}

// The rulebook as the kernels read it. One on the CPU has been checked.
at::Tensor NeighboursOf(const Convolution<int64_t>& call, const SparseConvPlan& plan) {
  at::Tensor rulebook = call.rulebook.contiguous();
  GivenRulebook given = {rulebook.const_data_ptr<int32_t>()};
  if (!plan.NeedsListing()) {
    if (rulebook.is_cpu()) Throw(CheckNeighbours(plan, given.pairs_or_neighbours));
    return rulebook;
  }
  at::Tensor counts;
  if (call.counts) {
    counts = DenseOn(rulebook.device(), at::kInt, *call.counts);
    given.counts = counts.const_data_ptr<int32_t>();
  }
  at::Tensor listed = at::empty({plan.taps, plan.outputs}, rulebook.options());
  rulebook.is_cpu() ? Throw(ListNeighbours(plan, given, listed.mutable_data_ptr<int32_t>()))
                    : ListNeighboursOnGpu(plan, given, listed);
  return listed;
}

at::Tensor Convolve(const Convolution<int64_t>& call) {
  call.CheckTypesAndDevices();
  const SparseConvPlan plan = PlanOf(call);
  const at::Tensor neighbours = NeighboursOf(call, plan);
  const auto features = call.features.expect_contiguous();
  const auto filters = call.filters.expect_contiguous();
  const at::Tensor bias = call.bias ? call.bias->contiguous() : at::Tensor();
  at::Tensor output = at::empty(plan.output_shape, features->options());
  SparseConvTask task = {.plan = &plan,
                         .features = features->const_data_ptr(),
                         .filters = filters->const_data_ptr(),
                         .bias = call.bias ? bias.const_data_ptr() : nullptr,
                         .neighbours = neighbours.const_data_ptr<int32_t>(),
                         .output = output.mutable_data_ptr()};
  if (output.is_cpu()) {
    const at::Tensor workspace = at::empty({plan.cpu_workspace_bytes}, at::kByte);
    task.workspace = workspace.mutable_data_ptr();
    RunOnCpu(task);
  } else {
    RunOnGpu(task, output.device());
  }
  return output;
}

at::Tensor Convolve(const Convolution<c10::SymInt>& call) {
  call.CheckTypesAndDevices();
  TORCH_CHECK_VALUE(call.features.dim() == 2 && call.filters.dim() >= 4 && call.filters.dim() <= 5,
                    "features has shape ", call.features.sym_sizes(), " and filters ",
                    call.filters.sym_sizes(), "; expected [N,Cin] and [k...,Cin,Cout]");
  TORCH_CHECK_VALUE(call.outputs || !call.inverse, "an inverse convolution needs outputs");
  return at::empty_symint(
      {call.outputs ? *call.outputs : call.rulebook.sym_size(-1), call.filters.sym_size(-1)},
      call.features.options());
}

template <typename Count>
at::Tensor ByNeighbours(const at::Tensor& features, const at::Tensor& filters,
                        const at::Tensor& neighbours, const std::optional<at::Tensor>& bias,
                        bool relu, bool inverse, std::optional<Count> outputs) {
  return Convolve(Convolution<Count>{features, filters, IfGiven(bias), neighbours, nullptr,
                                     std::move(outputs), relu, inverse, false});
}

template <typename Count>
at::Tensor ByPairs(const at::Tensor& features, const at::Tensor& filters,
                   const std::optional<at::Tensor>& bias, const at::Tensor& pairs,
                   const at::Tensor& counts, Count outputs, bool inverse, bool submanifold,
                   bool relu) {
  return Convolve(Convolution<Count>{features, filters, IfGiven(bias), pairs, &counts,
                                     std::move(outputs), relu, inverse, submanifold});
}

}  // namespace

at::Tensor SparseConv(const at::Tensor& features, const at::Tensor& filters,
                      const at::Tensor& neighbours, const std::optional<at::Tensor>& bias,
                      bool relu, bool inverse, std::optional<c10::SymInt> outputs) {
  static const auto op = FindTyped<decltype(SparseConv)>("gridsnip::sparse_conv");
  return op.call(features, filters, neighbours, bias, relu, inverse, std::move(outputs));
}

at::Tensor FusedIndiceConv(const at::Tensor& features, const at::Tensor& filters,
                           const std::optional<at::Tensor>& bias, const at::Tensor& indice_pairs,
                           const at::Tensor& indice_num, c10::SymInt num_act_out, bool inverse,
                           bool subm, bool relu) {
  static const auto op = FindTyped<decltype(FusedIndiceConv)>("gridsnip::fused_indice_conv");
  return op.call(features, filters, bias, indice_pairs, indice_num, std::move(num_act_out), inverse,
                 subm, relu);
}

std::tuple<at::Tensor, at::Tensor> FoldBatchNorm(const at::Tensor& filters,
                                                 const std::optional<at::Tensor>& bias,
                                                 const std::optional<at::Tensor>& weight,
                                                 const std::optional<at::Tensor>& bn_bias,
                                                 const at::Tensor& mean, const at::Tensor& variance,
                                                 double eps) {
  const at::ScalarType type = filters.scalar_type();
  TORCH_CHECK_VALUE(filters.dim() >= 2 && filters.is_floating_point(), "filters is ", type,
                    " of shape ", filters.sym_sizes(), "; expected real numbers [k...,Cin,Cout]");
  const at::ScalarType wide = at::promote_types(type, at::kFloat);
  const auto per_channel = [&](const at::Tensor& tensor, std::string_view what) {
    TORCH_CHECK_VALUE(tensor.dim() == 1 && tensor.sym_size(0) == filters.sym_size(-1) &&
                          tensor.device() == filters.device(),
                      what, " has shape ", tensor.sym_sizes(), " on ", tensor.device(),
                      "; expected [", filters.sym_size(-1), "] on ", filters.device());
    return tensor.to(wide);
  };
  at::Tensor scale = per_channel(variance, "variance").add(eps).rsqrt();
  if (IfGiven(weight)) scale = scale.mul(per_channel(*weight, "weight"));
  at::Tensor shift = per_channel(mean, "mean").neg();
  if (IfGiven(bias)) shift = shift.add(per_channel(*bias, "bias"));
  shift = shift.mul(scale);
  if (IfGiven(bn_bias)) shift = shift.add(per_channel(*bn_bias, "bn_bias"));
  // Contiguous, or every convolution would copy filters that came as a permuted view.
  return {filters.mul(scale).to(type).contiguous(), shift.to(type)};
}

TORCH_LIBRARY_FRAGMENT(gridsnip, library) {
  library.def(
      "sparse_conv(Tensor features, Tensor filters, Tensor neighbours, Tensor? bias=None, "
      "bool relu=False, bool inverse=False, SymInt? outputs=None) -> Tensor");
  library.def(
      "fused_indice_conv(Tensor features, Tensor filters, Tensor? bias, Tensor indice_pairs, "
      "Tensor indice_num, SymInt num_act_out, bool inverse, bool subm, bool relu=False) -> Tensor");
  library.def(
      "fold_batch_norm(Tensor filters, Tensor? bias, Tensor? weight, Tensor? bn_bias, "
      "Tensor mean, Tensor variance, float eps=1e-05) -> (Tensor, Tensor)",
      FoldBatchNorm);
  Implement<ByNeighbours<int64_t>, ByNeighbours<c10::SymInt>>(library, "sparse_conv");
  Implement<ByPairs<int64_t>, ByPairs<c10::SymInt>>(library, "fused_indice_conv");
}

}  // namespace gridsnip::ops

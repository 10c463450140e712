// What the operators do under torch.autocast. Coordinates are never narrowed.

#include <ATen/autocast_mode.h>
#include <torch/library.h>

#include <span>

namespace gridsnip::ops {
namespace {

using AutocastRule = void(std::span<c10::IValue> arguments, c10::DeviceType device);

// As other convolutions: the features, filters and bias take the narrow type.
void NarrowFloats(std::span<c10::IValue> arguments, c10::DeviceType device) {
  const at::ScalarType narrow = at::autocast::get_autocast_dtype(device);
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor()) {
      argument = at::autocast::cached_cast(narrow, argument.toTensor(), device);
    }
  }
}

// As torch.cat: layers may have left the images in different types, which take the widest.
void PromoteImages(std::span<c10::IValue> arguments, c10::DeviceType device) {
  const std::vector<at::Tensor> images = arguments[0].toTensorVector();
  for (const at::Tensor& image : images) {
    if (image.dtype() != images[0].dtype()) {
      arguments[0] = at::autocast::cached_cast(at::kFloat, at::TensorList(images), device);
      return;
    }
  }
}

// The default follows the values, whose type a layer may have changed.
void MatchDefault(std::span<c10::IValue> arguments, c10::DeviceType device) {
  const at::Tensor& values = arguments.front().toTensor();
  c10::IValue& default_value = arguments.back();
  if (at::autocast::is_eligible(values, device) && default_value.toTensor().is_floating_point()) {
    default_value = default_value.toTensor().to(values.scalar_type());
  }
}

template <c10::DeviceType kDevice, AutocastRule* kRule>
void CallWithCasts(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard below(
      at::autocast::get_autocast_dispatch_key_from_device_type(kDevice));
  kRule(std::span(*stack).last(op.schema().arguments().size()), kDevice);
  op.callBoxed(stack);
}

template <c10::DeviceType kDevice>
void RegisterCasts(torch::Library& library) {
  using torch::CppFunction;
  for (const char* name : {"sparse_conv", "fused_indice_conv"}) {
    library.impl(name, CppFunction::makeFromBoxedFunction<CallWithCasts<kDevice, NarrowFloats>>());
  }
  library.impl("_sample",
               CppFunction::makeFromBoxedFunction<CallWithCasts<kDevice, PromoteImages>>());
  library.impl("ragged_to_dense",
               CppFunction::makeFromBoxedFunction<CallWithCasts<kDevice, MatchDefault>>());
}

}  // namespace

TORCH_LIBRARY_IMPL(gridsnip, AutocastCPU, library) { RegisterCasts<at::kCPU>(library); }
TORCH_LIBRARY_IMPL(gridsnip, AutocastCUDA, library) { RegisterCasts<at::kCUDA>(library); }

}  // namespace gridsnip::ops

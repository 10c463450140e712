// What the operators with typed schemas and no derivative have in common.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <string_view>

namespace gridsnip::ops {

// `kRun` serves CPU and CUDA tensors, and `kInfer` meta and fake ones. Backward raises an error.
template <auto kRun, auto kInfer>
void Implement(torch::Library& library, const char* name) {
  for (const c10::DispatchKey key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA}) {
    library.impl(name, torch::dispatch(key, TORCH_FN(kRun)));
  }
  library.impl(name, torch::dispatch(c10::DispatchKey::Meta, TORCH_FN(kInfer)));
  library.impl(name, torch::dispatch(c10::DispatchKey::Autograd,
                                     torch::autograd::autogradNotImplementedFallback()));
}

template <typename Signature>
c10::TypedOperatorHandle<Signature> FindTyped(const char* name, const char* overload = "") {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).typed<Signature>();
}

inline void CheckTypeAndDevice(const at::Tensor& tensor, std::string_view what, at::ScalarType type,
                               at::Device device) {
  TORCH_CHECK_VALUE(tensor.scalar_type() == type && tensor.device() == device, what, " is ",
                    tensor.scalar_type(), " on ", tensor.device(), "; expected ", type, " on ",
                    device);
}

}  // namespace gridsnip::ops

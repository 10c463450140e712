#include "gridsnip/kernels/torch/autograd.h"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "gridsnip/kernels/torch/arguments.h"

namespace gridsnip::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// An image's shape and memory layout without its pixels, which its own gradient does not need.
at::Tensor StandIn(const at::Tensor& image, Dimensions at) {
  std::vector<c10::SymInt> strides(image.dim(), 0);
  strides[at.channel] = MemoryLayoutOf(image, at) == Layout::kChannelsLast ? 1 : 0;
  return image.new_empty_strided_symint(image.sym_sizes(), strides);
}

// Views the values of one image's gradient in the order of that image's dimensions.
at::Tensor ShapedLike(const at::Tensor& values, const at::Tensor& image, Dimensions at) {
  const int64_t stored = image.dim() - (MemoryLayoutOf(image, at) == Layout::kChannelsLast ? 1 : 3);
  std::vector<c10::SymInt> shape = image.sym_sizes().vec();
  shape.erase(shape.begin() + at.channel);
  shape.insert(shape.begin() + stored, image.sym_size(at.channel));
  return values.view_symint(shape).movedim(stored, at.channel);
}

bool RegionsHaveGradient(const CropArguments& arguments) {
  return arguments.regions.requires_grad() &&
         (arguments.kind == "grid" || arguments.kind == "points");
}

class SampleFunction : public torch::autograd::Function<SampleFunction> {
 public:
  // The list tells autograd the inputs: the images and then the regions.
  static variable_list forward(AutogradContext* context, at::TensorList, const CropArguments* given,
                               bool with_sizes) {
    const at::AutoDispatchBelowADInplaceOrView below;
    variable_list results = DispatchSample(*given, with_sizes);

    CropArguments saved = *given;
    const bool regions_wanted = RegionsHaveGradient(saved);
    variable_list tensors = std::exchange(saved.images, {});
    for (at::Tensor& image : tensors) {
      if (!regions_wanted) image = StandIn(image, DimensionsOf(image, saved));
    }
    tensors.push_back(std::exchange(saved.regions, {}));
    for (auto* optional : {&saved.indices, &saved.counts, &saved.sizes}) {
      tensors.push_back(std::exchange(*optional, {}).value_or(at::Tensor()));
    }
    context->save_for_backward(tensors);
    context->saved_data["arguments"] = c10::ivalue::Tuple::create(ToStack(saved));
    context->saved_data["regions_wanted"] = regions_wanted;
    context->saved_data["images_wanted"] =
        std::ranges::any_of(given->images, &at::Tensor::requires_grad);
    return results;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    torch::jit::Stack stack = context->saved_data["arguments"].toTupleRef().elements().vec();
    CropArguments arguments = PopArguments(stack);
    variable_list tensors = context->get_saved_variables();
    for (auto* optional : {&arguments.sizes, &arguments.counts, &arguments.indices}) {
      if (tensors.back().defined()) *optional = tensors.back();
      tensors.pop_back();
    }
    arguments.regions = tensors.back();
    tensors.pop_back();
    arguments.images = std::move(tensors);
    variable_list gradients = DispatchGradients(arguments, grad_outputs[0],
                                                {context->saved_data["images_wanted"].toBool(),
                                                 context->saved_data["regions_wanted"].toBool()});
    gradients.resize(gradients.size() + 2);  // for the two arguments that are not tensors
    return gradients;
  }
};

// Whether the dispatcher would do no more than call the kernel: there is no gradient to record, and
// no mode, tensor subclass, transform or profiler that wants to see the call.
bool IsPlainCall(const CropArguments& arguments) {
  using enum c10::DispatchKey;
  static constexpr c10::DispatchKeySet kPlainKeys({CPU, CUDA, AutogradCPU, AutogradCUDA,
                                                   AutocastCPU, AutocastCUDA, ADInplaceOrView,
                                                   BackendSelect});
  const auto is_plain = [](const at::Tensor& tensor) {
    return kPlainKeys.isSupersetOf(tensor.key_set()) &&
           !(tensor.requires_grad() && at::GradMode::is_enabled()) &&
           !tensor._fw_grad(/*level=*/0).defined();
  };
  for (const auto* optional : {&arguments.indices, &arguments.counts, &arguments.sizes}) {
    if (*optional && !is_plain(**optional)) return false;
  }
  // Images of different types are for autocast to promote.
  const auto is_plain_image = [&](const at::Tensor& image) {
    return is_plain(image) && image.dtype() == arguments.images[0].dtype();
  };
  return std::ranges::all_of(arguments.images, is_plain_image) && is_plain(arguments.regions) &&
         kPlainKeys.isSupersetOf(c10::impl::tls_local_dispatch_key_set().included_) &&
         !at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
}

}  // namespace

std::vector<at::Tensor> DispatchSample(const CropArguments& arguments, bool with_sizes) {
  // Boxing this many arguments costs more than planning a small call.
  if (IsPlainCall(arguments)) return SampleTensors(arguments, with_sizes);
  static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("gridsnip::_sample", "");
  torch::jit::Stack stack = ToStack(arguments);
  stack.emplace_back(with_sizes);
  op.callBoxed(stack);
  return torch::jit::pop(stack).toTensorVector();
}

std::vector<at::Tensor> DispatchGradients(const CropArguments& arguments,
                                          const at::Tensor& grad_output, Wanted wanted) {
  static const auto op =
      c10::Dispatcher::singleton().findSchemaOrThrow("gridsnip::_sample_backward", "");
  torch::jit::Stack stack = ToStack(arguments);
  torch::jit::push(stack, grad_output, wanted.images, wanted.regions);
  op.callBoxed(stack);

  std::vector<at::Tensor> gradients(arguments.images.size() + 1);
  c10::SymInt offset = 0;
  for (size_t i = 0; wanted.images && i < arguments.images.size(); ++i) {
    const at::Tensor& image = arguments.images[i];
    gradients[i] = ShapedLike(stack[0].toTensor().narrow_symint(0, offset, image.sym_numel()),
                              image, DimensionsOf(image, arguments));
    offset += image.sym_numel();
  }
  if (wanted.regions) {
    gradients.back() = stack[1]
                           .toTensor()
                           .view_symint(arguments.regions.sym_sizes())
                           .to(arguments.regions.options());
  }
  return gradients;
}

void SampleWithAutograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                        torch::jit::Stack* stack) {
  const auto given = torch::jit::last(*stack, op.schema().arguments().size());
  const auto has_tangent = [](const c10::IValue& value) {
    return value.toTensor()._fw_grad(/*level=*/0).defined();
  };
  TORCH_CHECK_NOT_IMPLEMENTED(
      std::ranges::none_of(given[0].toListRef(), has_tangent) && !has_tangent(given[1]),
      "gridsnip's operators have no forward-mode derivative");
  const auto needs_gradient = [](const c10::IValue& value) {
    return value.toTensor().requires_grad();
  };
  if (at::GradMode::is_enabled() &&
      (std::ranges::any_of(given[0].toListRef(), needs_gradient) || needs_gradient(given[1]))) {
    const bool with_sizes = torch::jit::pop(*stack).toBool();
    CropArguments arguments = PopArguments(*stack);
    // Like torchvision's boxes, parametric regions are constants.
    if (!RegionsHaveGradient(arguments)) arguments.regions = arguments.regions.detach();
    variable_list inputs = arguments.images;
    inputs.push_back(arguments.regions);
    stack->emplace_back(SampleFunction::apply(at::TensorList(inputs), &arguments, with_sizes));
    return;
  }
  const at::AutoDispatchBelowADInplaceOrView below;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

}  // namespace gridsnip::ops

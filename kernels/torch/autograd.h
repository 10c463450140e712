// Calls of the primitives through the dispatcher, and their derivative.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <vector>

#include "gridsnip/kernels/torch/operators.h"
#include "gridsnip/kernels/torch/primitives.h"

namespace gridsnip::ops {

std::vector<at::Tensor> DispatchSample(const CropArguments& arguments, bool with_sizes);

// One gradient for each image, and then that of the regions. Those not wanted are undefined.
std::vector<at::Tensor> DispatchGradients(const CropArguments& arguments,
                                          const at::Tensor& grad_output, Wanted wanted);

// `_sample` for the autograd key.
void SampleWithAutograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                        std::vector<c10::IValue>* stack);

}  // namespace gridsnip::ops

// The three registered operators that do the work. The public ones are composed of them, and so
// inherit their shape inference.
#pragma once

#include <ATen/core/Tensor.h>

#include <tuple>
#include <vector>

#include "gridsnip/kernels/torch/operators.h"

namespace gridsnip::ops {

// `_sample`: the crops, and then their sizes if asked for.
std::vector<at::Tensor> SampleTensors(const CropArguments& arguments, bool with_sizes);
std::vector<at::Tensor> InferSample(const CropArguments& arguments, bool with_sizes);

// `_sample_backward`: the images' gradients back to back, and that of the regions. One that is not
// wanted is empty.
struct Wanted {
  bool images;
  bool regions;
};
std::tuple<at::Tensor, at::Tensor> SampleGradients(const CropArguments& arguments,
                                                   const at::Tensor& grad_output, Wanted wanted);
std::tuple<at::Tensor, at::Tensor> InferGradients(const CropArguments& arguments,
                                                  const at::Tensor& grad_output, Wanted wanted);

// `region_counts_to_indices`.
at::Tensor ExpandCounts(const at::Tensor& counts, int64_t total);

}  // namespace gridsnip::ops

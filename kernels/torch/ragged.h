// RaggedToDense as a libtorch operator, in the manner of operators.h.
#pragma once

#include <ATen/core/Tensor.h>

namespace gridsnip::ops {

// As in Open3D: values [T,...] and row_splits [R+1] give [R,out_col_size,...]. The default is one
// element or one item.
at::Tensor RaggedToDense(const at::Tensor& values, const at::Tensor& row_splits,
                         c10::SymInt out_col_size, const at::Tensor& default_value);
at::Tensor RaggedToDense(const at::Tensor& values, const at::Tensor& row_splits,
                         c10::SymInt out_col_size, const at::Scalar& default_value);

}  // namespace gridsnip::ops

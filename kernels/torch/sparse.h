// Sparse convolution as libtorch operators, in the manner of operators.h.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

namespace gridsnip::ops {

// From int32 coordinates [N,1+D]: neighbours [taps,M], the outputs' coordinates [M,1+D], and their
// spatial shape. Unless it is for a submanifold, this waits for a GPU to learn M.
std::tuple<at::Tensor, at::Tensor, std::vector<int64_t>> BuildRulebook(
    const at::Tensor& coordinates, at::IntArrayRef kernel_size, bool submanifold = false,
    at::IntArrayRef spatial_shape = {}, at::IntArrayRef stride = {}, at::IntArrayRef padding = {},
    at::IntArrayRef dilation = {});

// Features [N,Cin] and filters [k...,Cin,Cout] give [M,Cout]. An inverse needs `outputs`, the
// number of voxels from which the rulebook was built.
at::Tensor SparseConv(const at::Tensor& features, const at::Tensor& filters,
                      const at::Tensor& neighbours, const std::optional<at::Tensor>& bias = {},
                      bool relu = false, bool inverse = false,
                      std::optional<c10::SymInt> outputs = {});

// The same with mmcv's arguments: int32 pairs [K,2,M] and their counts [K].
at::Tensor FusedIndiceConv(const at::Tensor& features, const at::Tensor& filters,
                           const std::optional<at::Tensor>& bias, const at::Tensor& indice_pairs,
                           const at::Tensor& indice_num, c10::SymInt num_act_out, bool inverse,
                           bool subm, bool relu = false);

// The filters and bias of one convolution that equals this one followed by a trained batch norm.
std::tuple<at::Tensor, at::Tensor> FoldBatchNorm(const at::Tensor& filters,
                                                 const std::optional<at::Tensor>& bias,
                                                 const std::optional<at::Tensor>& weight,
                                                 const std::optional<at::Tensor>& bn_bias,
                                                 const at::Tensor& mean, const at::Tensor& variance,
                                                 double eps = 1e-5);

}  // namespace gridsnip::ops

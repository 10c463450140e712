// The kernels as libtorch operators, for CPU and CUDA tensors. Linking gridsnip::torch, or loading
// it with `torch.ops.load_library`, also registers them as `torch.ops.gridsnip.*`.
// docs/torch.md describes each. They throw c10::Error, and run on the current stream.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace gridsnip::ops {

// The arguments of `torch.ops.gridsnip.crop`, in its order and with its defaults.
struct CropArguments {
  std::vector<at::Tensor> images;
  at::Tensor regions;
  std::string kind;
  std::vector<int64_t> size;
  std::optional<at::Tensor> indices;
  std::optional<at::Tensor> counts;
  std::string layout = "nchw";
  std::vector<double> scales;
  int64_t samples = 1;
  std::string quad_mapping = "perspective";
  std::optional<double> turn_ratio;
  std::optional<at::Tensor> sizes;
  std::optional<int64_t> max_width;
  std::optional<int64_t> padded_width;
  bool packed = false;
  double pad = 0;
  // From here on, shared with `indirect_grid_sample`.
  std::string filter = "bilinear";
  std::optional<std::string> padding;
  bool align_corners = false;
  double fill = 0;
  std::vector<double> mean;
  std::vector<double> std;
  std::vector<int64_t> channel_order;
  std::optional<at::ScalarType> dtype;
  std::optional<std::string> output_layout;
};

// Regions of any kind, from images of any sizes. Differentiable by the images, grids and points.
at::Tensor Crop(const CropArguments& arguments);

// The same, and each crop's valid height and width as [N,2] on the CPU.
std::tuple<at::Tensor, at::Tensor> CropRagged(const CropArguments& arguments);

// [B,C,H,W], [N,Ho,Wo,2] and [N] give [N,C,Ho,Wo], under `cutoff` with the corners aligned.
at::Tensor IndirectGridSampleForward(const at::Tensor& input, const at::Tensor& grid,
                                     const at::Tensor& input_indices, std::string_view method);

// The gradients of the input and of the grid.
std::tuple<at::Tensor, at::Tensor> IndirectGridSampleBackward(const at::Tensor& grad_output,
                                                              const at::Tensor& input,
                                                              const at::Tensor& grid,
                                                              const at::Tensor& input_indices,
                                                              std::string_view method);

// As `torchvision.ops.roi_align`, with `boxes` as [K,5].
at::Tensor RoiAlign(const at::Tensor& input, const at::Tensor& boxes, at::IntArrayRef output_size,
                    double spatial_scale = 1, int64_t sampling_ratio = -1, bool aligned = false);

// [2,0,1] gives [0,0,2], as int64 on the device of `counts`.
at::Tensor RegionCountsToIndices(const at::Tensor& counts, const c10::SymInt& total);

// Waits for the current stream, and throws if a kernel met a bad value that lives on the GPU.
// Without this call, the next operator that runs on a GPU throws instead.
void CheckErrors();

}  // namespace gridsnip::ops

#include "gridsnip/kernels/torch/operators.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/autograd.h"
#include "gridsnip/kernels/torch/primitives.h"
#include "gridsnip/kernels/torch/typed_operator.h"

namespace gridsnip::ops {
namespace {

using torch::jit::Stack;

void CheckBatch(const at::Tensor& input) {
  TORCH_CHECK_VALUE(input.dim() == 4, "input has shape ", input.sym_sizes(),
                    "; expected [B,C,H,W]");
}

CropArguments GridArguments(const at::Tensor& input, const at::Tensor& grid,
                            const at::Tensor& input_indices) {
  CheckBatch(input);
  return {.images = {input}, .regions = grid, .kind = "grid", .indices = input_indices};
}

CropArguments CutoffArguments(const at::Tensor& input, const at::Tensor& grid,
                              const at::Tensor& input_indices, std::string_view method) {
  CropArguments arguments = GridArguments(input, grid, input_indices);
  arguments.filter = method;
  arguments.padding = "cutoff";
  arguments.align_corners = true;
  return arguments;
}

at::Tensor RoiAlignLists(const at::Tensor& input, at::TensorList boxes, at::IntArrayRef output_size,
                         double spatial_scale, int64_t sampling_ratio, bool aligned) {
  TORCH_CHECK_VALUE(!boxes.empty(), "boxes is an empty list; expected a tensor for each image");
  // At least float32, in which an index is exact.
  const at::ScalarType type = at::promote_types(input.scalar_type(), at::kFloat);
  std::vector<at::Tensor> rows;
  rows.reserve(boxes.size());
  for (size_t i = 0; i < boxes.size(); ++i) {
    TORCH_CHECK_VALUE(boxes[i].dim() == 2 && boxes[i].sym_size(1) == 4, "boxes[", i, "] has shape ",
                      boxes[i].sym_sizes(), "; expected [L,4]");
    rows.push_back(at::constant_pad_nd(boxes[i].to(type), {1, 0}, static_cast<double>(i)));
  }
  return RoiAlign(input, at::cat(rows), output_size, spatial_scale, sampling_ratio, aligned);
}

template <bool kWithSizes>
void BoxedCrop(const c10::OperatorHandle&, Stack* stack) {
  for (at::Tensor& result : DispatchSample(PopArguments(*stack), kWithSizes)) {
    stack->emplace_back(std::move(result));
  }
}

void BoxedIndirectGridSample(const c10::OperatorHandle& op, Stack* stack) {
  const auto given = torch::jit::last(*stack, op.schema().arguments().size());
  CropArguments arguments =
      GridArguments(given[0].toTensor(), given[1].toTensor(), given[2].toTensor());
  PopPixelArguments(*stack, arguments);
  torch::jit::drop(*stack, 3);
  stack->emplace_back(Crop(arguments));
}

template <auto kSample>
void BoxedSample(const c10::OperatorHandle&, Stack* stack) {
  const bool with_sizes = torch::jit::pop(*stack).toBool();
  stack->emplace_back(kSample(PopArguments(*stack), with_sizes));
}

template <auto kGradients>
void BoxedGradients(const c10::OperatorHandle&, Stack* stack) {
  at::Tensor grad_output;
  Wanted wanted = {};
  torch::jit::pop(*stack, grad_output, wanted.images, wanted.regions);
  const auto [images, regions] = kGradients(PopArguments(*stack), grad_output, wanted);
  torch::jit::push(*stack, images, regions);
}

template <c10::BoxedKernel::BoxedKernelFunction* kFunction>
torch::CppFunction Boxed() {
  return torch::CppFunction::makeFromBoxedFunction<kFunction>();
}

}  // namespace

at::Tensor Crop(const CropArguments& arguments) { return DispatchSample(arguments, false)[0]; }

std::tuple<at::Tensor, at::Tensor> CropRagged(const CropArguments& arguments) {
  const std::vector<at::Tensor> results = DispatchSample(arguments, true);
  return {results[0], results[1]};
}

at::Tensor IndirectGridSampleForward(const at::Tensor& input, const at::Tensor& grid,
                                     const at::Tensor& input_indices, std::string_view method) {
  return Crop(CutoffArguments(input, grid, input_indices, method));
}

std::tuple<at::Tensor, at::Tensor> IndirectGridSampleBackward(const at::Tensor& grad_output,
                                                              const at::Tensor& input,
                                                              const at::Tensor& grid,
                                                              const at::Tensor& input_indices,
                                                              std::string_view method) {
  const std::vector<at::Tensor> gradients = DispatchGradients(
      CutoffArguments(input, grid, input_indices, method), grad_output, {true, true});
  return {gradients[0], gradients[1]};
}

at::Tensor RoiAlign(const at::Tensor& input, const at::Tensor& boxes, at::IntArrayRef output_size,
                    double spatial_scale, int64_t sampling_ratio, bool aligned) {
  CheckBatch(input);
  TORCH_CHECK_VALUE(output_size.size() == 2, "output_size is ", output_size,
                    "; expected [height, width]");
  return Crop({.images = {input},
               .regions = boxes,
               .kind = std::string(aligned ? kAlignedRois : kUnalignedRois),
               .size = output_size.vec(),
               .scales = {spatial_scale},
               .samples = std::max<int64_t>(sampling_ratio, kAutoSamples),
               .padding = "roi"});
}

at::Tensor RegionCountsToIndices(const at::Tensor& counts, const c10::SymInt& total) {
  static const auto op =
      FindTyped<at::Tensor(const at::Tensor&, c10::SymInt)>("gridsnip::region_counts_to_indices");
  return op.call(counts, total);
}

TORCH_LIBRARY(gridsnip, library) {
  const auto define = [&](const auto&... parts) {
    return torch::schema(absl::StrCat(parts...).c_str(), c10::AliasAnalysisKind::FROM_SCHEMA);
  };
  constexpr std::string_view kGrid = "Tensor input, Tensor grid, Tensor input_indices, ";
  constexpr std::string_view kRoi =
      "int[2] output_size, float spatial_scale=1.0, int sampling_ratio=-1, bool aligned=False) -> "
      "Tensor";
  library.def(define("crop(", kRegionSchema, kPixelSchema, ") -> Tensor"),
              Boxed<BoxedCrop<false>>());
  library.def(define("crop_ragged(", kRegionSchema, kPixelSchema, ") -> (Tensor, Tensor)"),
              Boxed<BoxedCrop<true>>());
  library.def(define("indirect_grid_sample(", kGrid, kPixelSchema, ") -> Tensor"),
              Boxed<BoxedIndirectGridSample>());
  library.def(define("indirect_grid_sample_forward(", kGrid, "str method='bilinear') -> Tensor"),
              IndirectGridSampleForward);
  library.def(define("indirect_grid_sample_backward(Tensor grad_output, ", kGrid,
                     "str method='bilinear') -> (Tensor, Tensor)"),
              IndirectGridSampleBackward);
  library.def(define("roi_align(Tensor input, Tensor boxes, ", kRoi), RoiAlign);
  library.def(define("roi_align.lists(Tensor input, Tensor[] boxes, ", kRoi), RoiAlignLists);
  library.def("check_errors() -> ()", CheckErrors);

  library.def("region_counts_to_indices(Tensor counts, SymInt total) -> Tensor");
  library.def(define("_sample(", kRegionSchema, kPixelSchema, ", bool with_sizes) -> Tensor[]"));
  library.def(define("_sample_backward(", kRegionSchema, kPixelSchema,
                     ", Tensor grad_output, bool of_images, bool of_regions) -> (Tensor, Tensor)"));
  for (const c10::DispatchKey key : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA}) {
    library.impl("region_counts_to_indices", torch::dispatch(key, ExpandCounts));
    library.impl("_sample", torch::dispatch(key, Boxed<BoxedSample<SampleTensors>>()));
    library.impl("_sample_backward",
                 torch::dispatch(key, Boxed<BoxedGradients<SampleGradients>>()));
  }
}

TORCH_LIBRARY_IMPL(gridsnip, Meta, library) {
  library.impl("region_counts_to_indices", [](const at::Tensor& counts, c10::SymInt total) {
    return at::empty_symint({std::move(total)}, counts.options().dtype(at::kLong));
  });
  library.impl("_sample", Boxed<BoxedSample<InferSample>>());
  library.impl("_sample_backward", Boxed<BoxedGradients<InferGradients>>());
}

TORCH_LIBRARY_IMPL(gridsnip, Autograd, library) {
  library.impl("_sample", torch::CppFunction::makeFromBoxedFunction<SampleWithAutograd>());
  library.impl("_sample_backward", torch::autograd::autogradNotImplementedFallback());
}

}  // namespace gridsnip::ops

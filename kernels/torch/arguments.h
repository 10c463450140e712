// CropArguments as the dispatcher sees them, and as the planner does.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/stack.h>

#include <string_view>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/kernels/torch/operators.h"

namespace gridsnip::ops {

inline constexpr std::string_view kRegionSchema =
    "Tensor[] images, Tensor regions, str kind, int[] size=[], *, Tensor? indices=None, "
    "Tensor? counts=None, str layout='nchw', float[] scales=[], int samples=1, "
    "str quad_mapping='perspective', float? turn_ratio=None, Tensor? sizes=None, "
    "int? max_width=None, int? padded_width=None, bool packed=False, float pad=0.0, ";
inline constexpr std::string_view kPixelSchema =
    "str filter='bilinear', str? padding=None, bool align_corners=False, float fill=0.0, "
    "float[] mean=[], float[] std=[], int[] channel_order=[], ScalarType? dtype=None, "
    "str? output_layout=None";

// Two more values of `kind`, for the rows of `roi_align`.
inline constexpr std::string_view kAlignedRois = "aligned_rois";
inline constexpr std::string_view kUnalignedRois = "unaligned_rois";

torch::jit::Stack ToStack(const CropArguments& arguments);

// Takes the arguments of both schemas, or of kPixelSchema, off the top of the stack.
CropArguments PopArguments(torch::jit::Stack& stack);
void PopPixelArguments(torch::jit::Stack& stack, CropArguments& arguments);

// Throws ValueError for INVALID_ARGUMENT and RuntimeError for any other failure.
void Throw(const absl::Status& status);

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  Throw(result.status());
  return *std::move(result);
}

at::ScalarType ScalarTypeOf(ElementType type);
ElementType ElementTypeOf(at::ScalarType type, std::string_view what);

// `tensor` itself, unless it has to be moved, converted or made contiguous.
at::Tensor DenseOn(at::Device device, at::ScalarType type, const at::Tensor& tensor);

// Which dimension of an image, or of a batch of images, is which.
struct Dimensions {
  int64_t channel;
  int64_t row;
  int64_t column;
};

// Throws unless `image` has three dimensions, or four for a batch.
Dimensions DimensionsOf(const at::Tensor& image, const CropArguments& arguments);

// The order in memory, which may differ from the order of the dimensions.
Layout MemoryLayoutOf(const at::Tensor& image, Dimensions dimensions);

// A spec without the sources, the regions and their indices. Reads no sizes but the channel count.
SampleSpec OptionsSpec(const CropArguments& arguments);

}  // namespace gridsnip::ops

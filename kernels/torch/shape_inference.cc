// The results of the primitives for meta and fake tensors, whose sizes may be symbolic.

#include <ATen/ops/empty.h>

#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/primitives.h"

namespace gridsnip::ops {

std::vector<at::Tensor> InferSample(const CropArguments& arguments, bool with_sizes) {
  SampleSpec spec = OptionsSpec(arguments);
  const bool listed = ListsCoordinates(spec.kind);
  TORCH_CHECK_NOT_IMPLEMENTED(
      !with_sizes && !arguments.packed && (listed || arguments.size.size() == 2),
      "the shape of ragged crops cannot be inferred; give size=[height, width]");
  // The plan for no regions has all of the shape that does not depend on a symbolic size.
  const c10::SymIntArrayRef given = arguments.regions.sym_sizes();
  for (size_t i = 0; i < given.size(); ++i) {
    const bool varies = i == 0 || (listed && i + 1 < given.size());
    spec.regions_shape.push_back(varies ? 0 : given[i].guard_int(__FILE__, __LINE__));
  }
  const SamplePlan plan = ValueOrThrow(PlanSample(spec));
  std::vector<c10::SymInt> shape(plan.output_shape.begin(), plan.output_shape.end());
  shape[0] = given[0];
  if (spec.kind == RegionKind::kGrid) {
    const size_t row = plan.output_layout == Layout::kChannelsFirst ? 2 : 1;
    shape[row] = given[1];
    shape[row + 1] = given[2];
  }
  return {
      at::empty_symint(shape, arguments.images[0].options().dtype(ScalarTypeOf(plan.output_type)))};
}

std::tuple<at::Tensor, at::Tensor> InferGradients(const CropArguments& arguments, const at::Tensor&,
                                                  Wanted wanted) {
  c10::SymInt image_values = 0;
  for (const at::Tensor& image : arguments.images)
    image_values += wanted.images ? image.sym_numel() : 0;
  const at::TensorOptions options = arguments.images[0].options();
  const ElementType real =
      CoordinateType(ElementTypeOf(arguments.images[0].scalar_type(), "the images"));
  return {at::empty_symint({image_values}, options),
          at::empty_symint({wanted.regions ? arguments.regions.sym_numel() : 0},
                           options.dtype(ScalarTypeOf(real)))};
}

}  // namespace gridsnip::ops

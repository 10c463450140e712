#include "gridsnip/kernels/torch/primitives.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>

#include <algorithm>

#include "gridsnip/kernels/region_indices.h"
#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/devices.h"

namespace gridsnip::ops {
namespace {

void CheckIntegers(const at::Tensor& values, std::string_view what) {
  TORCH_CHECK_VALUE(
      values.dim() == 1 && at::isIntegralType(values.scalar_type(), /*includeBool=*/false), what,
      " is ", values.scalar_type(), " of shape ", values.sizes(),
      "; expected one dimension of integers");
}

// A plan and its task, which points into tensors that this keeps alive.
class Call {
 public:
  explicit Call(const CropArguments& arguments)
      : spec_(OptionsSpec(arguments)), device_(arguments.images[0].device()) {
    // A size that follows the regions has to be known on the host, and so do runs of points.
    const bool uniform =
        spec_.kind == RegionKind::kGrid || arguments.size.size() == 2 || arguments.sizes;
    kernel_may_check_ = device_.is_cuda() && uniform;
    AddSources(arguments);
    AddRegions(arguments.regions);
    AddIndices(arguments);
    plan_ = ValueOrThrow(PlanSample(spec_, kNoLimits));
    task_.plan = &plan_;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  [[nodiscard]] const SamplePlan& plan() const { return plan_; }
  [[nodiscard]] at::Device device() const { return device_; }
  SampleTask& task() { return task_; }

 private:
  const at::Tensor& Keep(at::Tensor tensor) { return kept_.emplace_back(std::move(tensor)); }

  template <typename T>
  absl::Span<const T> OnHost(const at::Tensor& tensor) {
    const at::Tensor& dense = Keep(DenseOn(at::kCPU, c10::CppTypeToScalarType<T>::value, tensor));
    return absl::MakeSpan(dense.const_data_ptr<T>(), dense.numel());
  }

  [[nodiscard]] bool StaysOnDevice(const at::Tensor& tensor) const {
    return kernel_may_check_ && tensor.device() == device_;
  }

  void AddSources(const CropArguments& arguments) {
    const std::vector<double>& scales = arguments.scales;
    TORCH_CHECK_VALUE(scales.size() <= 1 || scales.size() == arguments.images.size(), "scales has ",
                      scales.size(), " values; expected 1, or one for each of ",
                      arguments.images.size(), " tensors in images");
    for (size_t i = 0; i < arguments.images.size(); ++i) {
      const at::Tensor& image = arguments.images[i];
      const Dimensions at = DimensionsOf(image, arguments);
      TORCH_CHECK_VALUE(image.device() == device_ && image.dtype() == arguments.images[0].dtype() &&
                            image.size(at.channel) == spec_.channels,
                        "images[", i, "] has ", image.size(at.channel), " channels of ",
                        image.dtype(), " on ", image.device(), "; expected the same as images[0]");
      const auto stride = [&](int64_t dimension) {
        return image.size(dimension) > 1 ? image.stride(dimension) : 1;
      };
      const Strides strides = {stride(at.channel), stride(at.row), stride(at.column)};
      TORCH_CHECK(std::in_range<uint32_t>(strides.channel) &&
                      std::in_range<int32_t>(std::max(strides.row, strides.pixel)),
                  "images[", i, "] has strides ", image.strides(),
                  "; the limit is 2^32 between channels and 2^31 between rows");
      const SourceShape shape = {image.size(at.row), image.size(at.column),
                                 MemoryLayoutOf(image, at),
                                 scales.empty() ? 1 : scales[i % scales.size()]};
      const auto* pixels = static_cast<const std::byte*>(image.const_data_ptr());
      const int64_t items = image.dim() == 4 ? image.size(0) : 1;
      const int64_t item_bytes = image.stride(0) * image.element_size();
      spec_.sources.insert(spec_.sources.end(), items, shape);
      auto source = task_.sources.insert(task_.sources.end(), items, {nullptr, strides});
      for (int64_t item = 0; item < items; ++item) source[item].pixels = pixels + item * item_bytes;
    }
  }

  void AddRegions(const at::Tensor& regions) {
    TORCH_CHECK_VALUE(regions.dim() > 0 && !regions.is_complex(), "regions is ",
                      regions.scalar_type(), " of shape ", regions.sizes(),
                      "; expected a row of real numbers for each region");
    spec_.regions_shape = regions.sizes().vec();
    if (ListsCoordinates(spec_.kind) || StaysOnDevice(regions)) {
      const at::ScalarType type = ScalarTypeOf(CoordinateType(spec_.source_type));
      regions_ = DenseOn(device_, type, regions);
      task_.regions = regions_.const_data_ptr();
    } else {
      spec_.parameters = OnHost<double>(regions);
    }
  }

  void AddIndices(const CropArguments& arguments) {
    const int64_t regions = arguments.regions.size(0);
    if (spec_.box_rule != BoxRule::kPlain && arguments.regions.dim() == 2 &&
        arguments.regions.size(1) > 0) {
      if (regions_.defined()) return LeaveToKernel(regions_);
      spec_.indices = OnHost<int64_t>(arguments.regions.select(1, 0));
    }
    if (const auto& indices = arguments.indices) {
      CheckIntegers(*indices, "indices");
      if (StaysOnDevice(*indices) && indices->size(0) == regions) {
        const bool readable =
            indices->scalar_type() == at::kInt || indices->scalar_type() == at::kLong;
        LeaveToKernel(readable ? *indices : indices->to(at::kLong));
      } else {
        spec_.indices = OnHost<int64_t>(*indices);
      }
    }
    if (const auto& counts = arguments.counts) {
      CheckIntegers(*counts, "counts");
      if (StaysOnDevice(*counts) && !arguments.indices &&
          counts->size(0) == std::ssize(spec_.sources)) {
        LeaveToKernel(ExpandCounts(*counts, regions));
      } else {
        spec_.counts = OnHost<int64_t>(*counts);
      }
    }
  }

  // The index of each region is the first element of its row.
  void LeaveToKernel(const at::Tensor& indices) {
    spec_.indices_in_task = true;
    task_.indices = {Keep(indices).const_data_ptr(), indices.stride(0),
                     ElementTypeOf(indices.scalar_type(), "indices")};
  }

  SampleSpec spec_;
  at::Device device_;
  bool kernel_may_check_ = false;
  at::Tensor regions_;
  std::vector<at::Tensor> kept_;
  SamplePlan plan_;
  SampleTask task_;
};

at::Tensor SizesOf(const SamplePlan& plan) {
  TORCH_CHECK_VALUE(plan.settings.kind != RegionKind::kPoints, "points have no sizes; use crop");
  at::Tensor sizes = at::empty({plan.settings.regions, 2}, at::dtype(at::kLong));
  auto* pairs = static_cast<Size*>(sizes.mutable_data_ptr());
  for (int32_t i = 0; i < plan.settings.regions; ++i) {
    pairs[i] = plan.placements.empty() ? Size{plan.settings.height, plan.settings.width}
                                       : Size{plan.placements[i].height, plan.placements[i].width};
  }
  return sizes;
}

}  // namespace

std::vector<at::Tensor> SampleTensors(const CropArguments& arguments, bool with_sizes) {
  Call call(arguments);
  const SamplePlan& plan = call.plan();
  std::vector results = {at::empty(
      plan.output_shape, at::device(call.device()).dtype(ScalarTypeOf(plan.output_type)))};
  if (with_sizes) results.push_back(SizesOf(plan));
  call.task().output = results[0].mutable_data_ptr();
  call.device().is_cpu() ? RunOnCpu(call.task()) : RunOnGpu(call.task(), call.device());
  return results;
}

std::tuple<at::Tensor, at::Tensor> SampleGradients(const CropArguments& arguments,
                                                   const at::Tensor& grad_output, Wanted wanted) {
  Call call(arguments);
  const SamplePlan& forward = call.plan();
  const GradientPlan plan = ValueOrThrow(PlanGradient(
      forward, {wanted.images, wanted.regions, at::globalContext().deterministicAlgorithms()},
      kNoLimits));
  TORCH_CHECK_VALUE(
      grad_output.sizes() == forward.output_shape && grad_output.device() == call.device(),
      "grad_output has shape ", grad_output.sizes(), " on ", grad_output.device(), "; expected ",
      ShapeText(forward.output_shape), " on ", call.device());
  const at::Tensor incoming =
      DenseOn(call.device(), ScalarTypeOf(forward.output_type), grad_output);

  const auto allocate = [&](int64_t bytes, ElementType type) {
    return at::empty({bytes / ElementSize(type)},
                     at::device(call.device()).dtype(ScalarTypeOf(type)));
  };
  const ElementType type = forward.key.source_type;
  const at::Tensor images = allocate(wanted.images ? plan.source_offsets.back() : 0, type);
  const at::Tensor regions = allocate(plan.region_bytes, CoordinateType(type));
  const at::Tensor workspace =
      allocate(call.device().is_cpu() ? plan.cpu_workspace_bytes : plan.cuda_workspace_bytes,
               ElementType::kUint8);
  GradientTask task = {std::move(call.task()), &plan, images.mutable_data_ptr(),
                       regions.mutable_data_ptr(), workspace.mutable_data_ptr()};
  task.forward.output = const_cast<void*>(incoming.const_data_ptr());
  call.device().is_cpu() ? RunOnCpu(task) : RunOnGpu(task, call.device());
  return {images, regions};
}

at::Tensor ExpandCounts(const at::Tensor& counts, int64_t total) {
  CheckIntegers(counts, "counts");
  TORCH_CHECK_VALUE(total >= 0 && std::in_range<int32_t>(total), "total is ", total,
                    "; expected 0 to 2^31");
  const at::Tensor dense = DenseOn(counts.device(), at::kLong, counts);
  at::Tensor indices = at::empty({total}, dense.options());
  if (counts.is_cpu()) {
    std::ranges::copy(ValueOrThrow(CountsToIndices(
                          absl::MakeSpan(dense.const_data_ptr<int64_t>(), dense.numel()), total)),
                      indices.mutable_data_ptr<int64_t>());
  } else {
    ExpandCountsOnGpu(dense, indices);
  }
  return indices;
}

}  // namespace gridsnip::ops

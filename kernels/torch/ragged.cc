#include "gridsnip/kernels/torch/ragged.h"

#include <ATen/ops/empty.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <string>

#include "gridsnip/kernels/ragged_plan.h"
#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/devices.h"
#include "gridsnip/kernels/torch/typed_operator.h"

namespace gridsnip::ops {
namespace {

// Rounding is allowed, and overflow is not.
template <typename Real, typename Bits>
std::optional<uint64_t> RealBits(double value) {
  const auto rounded = static_cast<Real>(value);
  if (std::isfinite(value) && !std::isfinite(static_cast<double>(rounded))) return std::nullopt;
  return std::bit_cast<Bits>(rounded);
}

std::optional<uint64_t> IntegerBits(const at::Scalar& scalar, at::ScalarType type) {
  // Wide enough to hold every value of a Scalar exactly.
  using Exact = long double;
  const Exact value = scalar.isFloatingPoint()       ? Exact{scalar.toDouble()}
                      : scalar.type() == at::kUInt64 ? static_cast<Exact>(scalar.toUInt64())
                                                     : static_cast<Exact>(scalar.toLong());
  const int bits = type == at::kBool ? 1 : 8 * static_cast<int>(at::elementSize(type));
  const bool is_signed = at::isSignedType(type);
  const Exact end = std::ldexp(Exact{1}, is_signed ? bits - 1 : bits);
  if (value != std::trunc(value) || value < (is_signed ? -end : 0) || value >= end) {
    return std::nullopt;
  }
  return is_signed ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

std::optional<uint64_t> BitsOf(const at::Scalar& scalar, at::ScalarType type) {
  if (scalar.isComplex()) return std::nullopt;
  switch (type) {
    case at::kHalf:
      return RealBits<at::Half, uint16_t>(scalar.toDouble());
    case at::kBFloat16:
      return RealBits<at::BFloat16, uint16_t>(scalar.toDouble());
    case at::kFloat:
      return RealBits<float, uint32_t>(scalar.toDouble());
    case at::kDouble:
      return RealBits<double, uint64_t>(scalar.toDouble());
    default:
      return IntegerBits(scalar, type);
  }
}

// libtorch's own printing throws for integers past int64.
std::string TextOf(const at::Scalar& scalar) {
  return scalar.type() == at::kUInt64 ? c10::str(scalar.toUInt64()) : c10::str(scalar);
}

// As in libtorch's own operators, one element on the CPU goes with tensors on any device.
bool IsHostElement(const at::Tensor& tensor) { return tensor.is_cpu() && tensor.sym_numel() == 1; }

void CheckDefault(const at::Tensor& values, const at::Tensor& default_value) {
  CheckTypeAndDevice(default_value, "default_value", values.scalar_type(),
                     IsHostElement(default_value) ? default_value.device() : values.device());
}

void CheckSplitsTensor(const at::Tensor& values, const at::Tensor& row_splits) {
  CheckTypeAndDevice(row_splits, "row_splits",
                     row_splits.scalar_type() == at::kInt ? at::kInt : at::kLong, values.device());
}

// `task` has only its default.
at::Tensor Densify(const at::Tensor& values, const at::Tensor& row_splits, const RaggedSpec& spec,
                   RaggedTask task) {
  CheckSplitsTensor(values, row_splits);
  const RaggedPlan plan = ValueOrThrow(PlanRagged(spec, kNoLimits));
  // With nothing to write, a GPU launches no kernel that would check them.
  const bool on_host = values.is_cpu() || plan.output_bytes == 0;
  const at::Tensor splits = DenseOn(on_host ? at::kCPU : values.device(), at::kLong, row_splits);
  if (on_host) {
    Throw(CheckRowSplits(plan, absl::MakeSpan(splits.const_data_ptr<int64_t>(), splits.numel())));
  }
  at::Tensor output = at::empty(plan.output_shape, values.options());
  if (plan.output_bytes == 0) return output;

  const auto dense = values.expect_contiguous();
  task.plan = &plan;
  task.values = dense->const_data_ptr();
  task.row_splits = splits.const_data_ptr<int64_t>();
  task.output = output.mutable_data_ptr();
  on_host ? RunOnCpu(task) : RunOnGpu(task, values.device());
  return output;
}

RaggedSpec RaggedSpecOf(const at::Tensor& values, const at::Tensor& row_splits, int64_t columns,
                        at::IntArrayRef default_shape) {
  return {ElementTypeOf(values.scalar_type(), "values"), values.sizes().vec(),
          row_splits.sizes().vec(), columns, default_shape.vec()};
}

at::Tensor DensifyWithTensor(const at::Tensor& values, const at::Tensor& row_splits,
                             int64_t columns, const at::Tensor& default_value) {
  const RaggedSpec spec = RaggedSpecOf(values, row_splits, columns, default_value.sizes());
  CheckDefault(values, default_value);
  const auto dense = default_value.expect_contiguous();
  RaggedTask task;
  if (IsHostElement(default_value)) {
    std::memcpy(&task.default_bits, dense->const_data_ptr(), dense->element_size());
  } else {
    task.default_value = dense->const_data_ptr();
  }
  return Densify(values, row_splits, spec, task);
}

at::Tensor DensifyWithScalar(const at::Tensor& values, const at::Tensor& row_splits,
                             int64_t columns, const at::Scalar& default_value) {
  const RaggedSpec spec = RaggedSpecOf(values, row_splits, columns, {});
  const std::optional<uint64_t> bits = BitsOf(default_value, values.scalar_type());
  TORCH_CHECK_VALUE(bits, "default_value is ", TextOf(default_value), "; expected a value that ",
                    values.scalar_type(), " can hold");
  return Densify(values, row_splits, spec, {.default_bits = *bits});
}

template <typename Default>
at::Tensor InferDense(const at::Tensor& values, const at::Tensor& row_splits, c10::SymInt columns,
                      const Default& default_value) {
  if constexpr (std::is_same_v<Default, at::Tensor>) CheckDefault(values, default_value);
  CheckSplitsTensor(values, row_splits);
  TORCH_CHECK_VALUE(values.dim() > 0 && row_splits.dim() == 1, "values has shape ",
                    values.sym_sizes(), " and row_splits ", row_splits.sym_sizes(),
                    "; expected [T,...] and [R+1]");
  std::vector<c10::SymInt> shape = values.sym_sizes().vec();
  shape[0] = std::move(columns);
  shape.insert(shape.begin(), row_splits.sym_size(0) - 1);
  return at::empty_symint(shape, values.options());
}

template <typename Default>
using RaggedSignature = at::Tensor(const at::Tensor&, const at::Tensor&, c10::SymInt,
                                   const Default&);

}  // namespace

at::Tensor RaggedToDense(const at::Tensor& values, const at::Tensor& row_splits,
                         c10::SymInt out_col_size, const at::Tensor& default_value) {
  static const auto op = FindTyped<RaggedSignature<at::Tensor>>("gridsnip::ragged_to_dense");
  return op.call(values, row_splits, std::move(out_col_size), default_value);
}

at::Tensor RaggedToDense(const at::Tensor& values, const at::Tensor& row_splits,
                         c10::SymInt out_col_size, const at::Scalar& default_value) {
  static const auto op =
      FindTyped<RaggedSignature<at::Scalar>>("gridsnip::ragged_to_dense", "Scalar");
  return op.call(values, row_splits, std::move(out_col_size), default_value);
}

TORCH_LIBRARY_FRAGMENT(gridsnip, library) {
  library.def(
      "ragged_to_dense(Tensor values, Tensor row_splits, SymInt out_col_size, "
      "Tensor default_value) -> Tensor");
  library.def(
      "ragged_to_dense.Scalar(Tensor values, Tensor row_splits, SymInt out_col_size, "
      "Scalar default_value) -> Tensor");
  Implement<DensifyWithTensor, InferDense<at::Tensor>>(library, "ragged_to_dense");
  Implement<DensifyWithScalar, InferDense<at::Scalar>>(library, "ragged_to_dense.Scalar");
}

}  // namespace gridsnip::ops

#include "gridsnip/client/batch_norm.h"

#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "gridsnip/client/rounding.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {
namespace {

absl::StatusOr<std::vector<double>> FloatingValues(std::string_view what, const Tensor& tensor) {
  GRIDSNIP_RETURN_IF_ERROR(tensor.Check(what));
  if (IsFloating(tensor.type)) return tensor.Values<double>();
  return Invalid(what, " has type ", Name(tensor.type), "; expected a floating type");
}

absl::StatusOr<std::vector<double>> PerChannel(std::string_view what,
                                               const std::optional<Tensor>& tensor,
                                               int64_t channels, double when_absent = 0) {
  if (!tensor) return std::vector<double>(channels, when_absent);
  if (tensor->shape == Shape{channels}) return FloatingValues(what, *tensor);
  return Invalid(what, " has shape ", ShapeText(tensor->shape), "; expected [", channels,
                 "], one value for each output channel");
}

absl::StatusOr<Tensor> Finite(std::string_view what, ElementType type, const Shape& shape,
                              const std::vector<double>& values) {
  Tensor tensor = RoundedTensor(type, shape, values);
  const std::vector<double> rounded = tensor.Values<double>();
  for (int64_t i = 0; i < std::ssize(rounded); ++i) {
    if (std::isfinite(rounded[i])) continue;
    return Invalid("folding gives ", values[i], " in the ", what, " of channel ", i % shape.back(),
                   "; expected a value that is finite in ", Name(type));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<FoldedLayer> FoldBatchNorm(const Tensor& filters, const std::optional<Tensor>& bias,
                                          const BatchNorm& norm) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::vector<double> weights, FloatingValues("filters", filters));
  if (filters.shape.empty()) return Invalid("filters has shape []; expected [k...,Cin,Cout]");
  const int64_t channels = filters.shape.back();
  GRIDSNIP_ASSIGN_OR_RETURN(const auto mean, PerChannel("norm.mean", norm.mean, channels));
  GRIDSNIP_ASSIGN_OR_RETURN(const auto variance,
                            PerChannel("norm.variance", norm.variance, channels));
  GRIDSNIP_ASSIGN_OR_RETURN(auto scale, PerChannel("norm.weight", norm.weight, channels, 1));
  GRIDSNIP_ASSIGN_OR_RETURN(const auto shift, PerChannel("norm.bias", norm.bias, channels));
  GRIDSNIP_ASSIGN_OR_RETURN(auto offsets, PerChannel("bias", bias, channels));

  for (int64_t c = 0; c < channels; ++c) {
    if (!(variance[c] + norm.epsilon > 0)) {
      return Invalid("norm.variance[", c, "] is ", variance[c], " and epsilon ", norm.epsilon,
                     "; expected a positive sum");
    }
    scale[c] /= std::sqrt(variance[c] + norm.epsilon);
    offsets[c] = (offsets[c] - mean[c]) * scale[c] + shift[c];
  }
  for (int64_t i = 0; i < std::ssize(weights); ++i) weights[i] *= scale[i % channels];

  FoldedLayer layer;
  GRIDSNIP_ASSIGN_OR_RETURN(layer.filters, Finite("filters", filters.type, filters.shape, weights));
  GRIDSNIP_ASSIGN_OR_RETURN(layer.bias, Finite("bias", filters.type, {channels}, offsets));
  return layer;
}

}  // namespace gridsnip

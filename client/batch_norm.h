// Batch normalisation at no cost: folded into the convolution that it follows.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip {

// (x - mean) / sqrt(variance + epsilon) * weight + bias. Each tensor is [Cout], of any floating
// type.
struct BatchNorm {
  // When absent: 1 and 0.
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  Tensor mean;
  Tensor variance;
  double epsilon = 1e-5;
};

struct FoldedLayer {
  Tensor filters;
  Tensor bias;
};

// The one convolution that equals that of `filters` [...,Cout] and `bias`, followed by `norm`. It
// is computed in float64 and rounded once to the filters' type; INVALID_ARGUMENT if that overflows.
absl::StatusOr<FoldedLayer> FoldBatchNorm(const Tensor& filters, const std::optional<Tensor>& bias,
                                          const BatchNorm& norm);

}  // namespace gridsnip

// Visits every tensor of a request that may be resident or shared.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::proto {

// What the server does with a tensor's values.
enum class TensorUse : uint8_t {
  // Only computes with them, so that any values are safe, even changing ones.
  kPayload,
  // Derives addresses from them in a kernel. Any are safe, as long as they stay the same.
  kCoordinates,
  // Takes them for rows of the features, unchecked if it made them itself.
  kNeighbours,
  // Checks or converts them on the host.
  kChecked,
};

// `name` is that of the field.
using TensorVisitor = absl::FunctionRef<void(std::string_view name, Tensor& tensor, TensorUse use)>;

void ForEachTensor(SampleRequest& request, TensorVisitor visit);
void ForEachTensor(SampleBackwardRequest& request, TensorVisitor visit);
void ForEachTensor(RaggedToDenseRequest& request, TensorVisitor visit);
void ForEachTensor(BuildRulebookRequest& request, TensorVisitor visit);
void ForEachTensor(SparseConvRequest& request, TensorVisitor visit);
void ForEachTensor(CopyRequest& request, TensorVisitor visit);

}  // namespace gridsnip::proto

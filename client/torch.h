// Between libtorch's tensors and the client's. Only programs that include this need libtorch.
// Nothing here is tracked by autograd.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "gridsnip/client/borrow.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/core/torch_types.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip {

// A contiguous CPU tensor is shared and kept alive, and must not change until the call has ended.
// Any other is copied.
inline absl::StatusOr<Tensor> FromTorch(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.layout() != at::kStrided || tensor.is_nested() ||
      tensor.is_meta()) {
    return Invalid("the torch tensor is undefined, sparse, nested or meta; expected dense values");
  }
  const auto* type = std::ranges::find(kTorchTypes, tensor.scalar_type());
  if (type == kTorchTypes.end()) {
    return Invalid("the torch tensor has type ", c10::toString(tensor.scalar_type()),
                   "; expected one of ", absl::StrJoin(EnumNames(ElementType{}), ", "));
  }
  const at::Tensor dense = tensor.detach().resolve_neg().contiguous().cpu();
  return Tensor{static_cast<ElementType>(type - kTorchTypes.begin()), dense.sizes().vec(),
                ShareBytes(dense.const_data_ptr(), dense.nbytes(), dense)};
}

// Images as libtorch shapes them: [H,W], [C,H,W] or [N,C,H,W]. Those that are channels-last in
// memory are shared too, as an nhwc source.
inline absl::StatusOr<Source> SourceFromTorch(const at::Tensor& images) {
  const bool interleaved = images.defined() && images.layout() == at::kStrided &&
                           images.dim() >= 3 && !images.is_contiguous() &&
                           images.movedim(-3, -1).is_contiguous();
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor pixels,
                            FromTorch(interleaved ? images.movedim(-3, -1) : images));
  return Source{std::move(pixels), interleaved ? Layout::kChannelsLast : Layout::kChannelsFirst};
}

// A CPU tensor. It takes over bytes that lie in one aligned piece, so writing to it would change
// any copies of `tensor`. A reply that arrived in several pieces is copied once.
inline absl::StatusOr<at::Tensor> ToTorch(Tensor tensor) {
  GRIDSNIP_RETURN_IF_ERROR(tensor.Check("the tensor"));
  const at::TensorOptions options(kTorchTypes[static_cast<size_t>(tensor.type)]);
  // On the heap first, since a short cord holds its bytes in itself.
  const auto owner = std::make_shared<const Tensor>(std::move(tensor));
  const std::optional<std::string_view> flat = owner->bytes.TryFlat();
  if (flat && !flat->empty() &&
      reinterpret_cast<uintptr_t>(flat->data()) % ElementSize(owner->type) == 0) {
    return at::from_blob(const_cast<char*>(flat->data()), owner->shape, [owner](void*) {}, options);
  }
  at::Tensor copy = at::empty(owner->shape, options);
  owner->CopyTo(copy.mutable_data_ptr());
  return copy;
}

// The same for padded crops or a source's gradient, which lie in `layout`. The result is shaped
// [C,H,W] or [N,C,H,W] either way, and has channels-last strides for nhwc.
inline absl::StatusOr<at::Tensor> ImagesToTorch(Tensor images, Layout layout) {
  GRIDSNIP_ASSIGN_OR_RETURN(const at::Tensor dense, ToTorch(std::move(images)));
  return layout == Layout::kChannelsLast && dense.dim() >= 3 ? dense.movedim(-1, -3) : dense;
}

}  // namespace gridsnip

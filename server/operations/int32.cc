#include "gridsnip/server/operations/int32.h"

#include <utility>

#include "gridsnip/core/status_macros.h"

namespace gridsnip::server {
namespace {

Shape PositionOf(int64_t element, Shape shape) {
  for (auto axis = shape.rbegin(); axis != shape.rend(); ++axis) {
    element /= std::exchange(*axis, element % *axis);
  }
  return shape;
}

}  // namespace

absl::Status CopyAsInt32(std::string_view what, const Tensor& tensor, int32_t* to) {
  if (tensor.type == ElementType::kInt32) {
    tensor.CopyTo(to);
    return absl::OkStatus();
  }
  const std::vector<int64_t> wide = tensor.Values<int64_t>();
  for (int64_t i = 0; i < std::ssize(wide); ++i) {
    if (!std::in_range<int32_t>(wide[i])) {
      return Invalid(what, ShapeText(PositionOf(i, tensor.shape)), " is ", wide[i],
                     "; expected a value that fits in int32");
    }
    to[i] = static_cast<int32_t>(wide[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int32_t>> Int32Values(std::string_view what, const Tensor& tensor) {
  std::vector<int32_t> values(tensor.bytes.size() / ElementSize(tensor.type));
  GRIDSNIP_RETURN_IF_ERROR(CopyAsInt32(what, tensor, values.data()));
  return values;
}

}  // namespace gridsnip::server

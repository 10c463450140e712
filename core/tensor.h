#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "gridsnip/core/element_type.h"

namespace gridsnip {

using Shape = std::vector<int64_t>;

// "[2,3]".
std::string ShapeText(absl::Span<const int64_t> shape);

// The size of a dense array. INVALID_ARGUMENT, naming `what`, for a negative dimension or a product
// that overflows.
absl::StatusOr<int64_t> ByteSize(std::string_view what, ElementType type,
                                 absl::Span<const int64_t> shape);

class Place;

// A dense, row-major, little-endian array. Copies share their bytes, which never change.
struct Tensor {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  absl::Cord bytes;
  // Set when the server has the elements already, so that `bytes` need not travel and may be empty.
  std::shared_ptr<const Place> place;

  // Takes over `values` without copying them.
  template <typename T>
  static Tensor Of(Shape shape, std::vector<T> values) {
    const std::string_view view(reinterpret_cast<const char*>(values.data()),
                                values.size() * sizeof(T));
    return {ElementTypeOf<T>(), std::move(shape),
            absl::MakeCordFromExternal(view, [kept = std::move(values)] {})};
  }

  // INVALID_ARGUMENT, naming `what`, unless the shape is sound and the bytes agree with it.
  [[nodiscard]] absl::Status Check(std::string_view what) const;

  // Writes the bytes to `destination`, which has room for them all.
  void CopyTo(void* destination) const;

  // Every element, converted. Defined for float, double and int64_t; int64_t needs an integer type.
  template <typename T>
  [[nodiscard]] std::vector<T> Values() const;
};

}  // namespace gridsnip

#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace gridsnip {

// The first six are the pixel types.
enum class ElementType : uint8_t {
  kUint8,
  kUint16,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kInt32,
  kInt64,
  kInt8,
  kInt16,
  kUint32,
  kUint64,
  kBool,
};

constexpr std::array<std::string_view, 13> EnumNames(ElementType) {
  return {"uint8", "uint16", "float16", "bfloat16", "float32", "float64", "int32",
          "int64", "int8",   "int16",   "uint32",   "uint64",  "bool"};
}

constexpr int ElementSize(ElementType type) {
  switch (type) {
    case ElementType::kUint8:
    case ElementType::kInt8:
    case ElementType::kBool:
      return 1;
    case ElementType::kInt16:
    case ElementType::kUint16:
    case ElementType::kFloat16:
    case ElementType::kBfloat16:
      return 2;
    case ElementType::kFloat32:
    case ElementType::kInt32:
    case ElementType::kUint32:
      return 4;
    default:
      return 8;
  }
}

constexpr bool IsPixelType(ElementType type) { return type <= ElementType::kFloat64; }

constexpr bool IsFloating(ElementType type) {
  return type >= ElementType::kFloat16 && type <= ElementType::kFloat64;
}

// The type in which coordinates are held, and sums are formed, for pixels of `source_type`.
constexpr ElementType CoordinateType(ElementType source_type) {
  return source_type == ElementType::kFloat64 ? ElementType::kFloat64 : ElementType::kFloat32;
}

template <typename T>
constexpr ElementType ElementTypeOf() {
  if constexpr (std::is_same_v<T, uint8_t>) {
    return ElementType::kUint8;
  } else if constexpr (std::is_same_v<T, uint16_t>) {
    return ElementType::kUint16;
  } else if constexpr (std::is_same_v<T, float>) {
    return ElementType::kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return ElementType::kFloat64;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return ElementType::kInt8;
  } else if constexpr (std::is_same_v<T, int16_t>) {
    return ElementType::kInt16;
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    return ElementType::kUint32;
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return ElementType::kUint64;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return ElementType::kInt32;
  } else {
    static_assert(std::is_same_v<T, int64_t>, "not an element type");
    return ElementType::kInt64;
  }
}

}  // namespace gridsnip

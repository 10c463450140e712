#include "gridsnip/core/tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_join.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Stored, typename T, typename Widen = std::identity>
std::vector<T> Convert(const Tensor& tensor, Widen widen = {}) {
  // Room for a trailing part of an element too, in case the tensor was never checked.
  std::vector<Stored> stored((tensor.bytes.size() + sizeof(Stored) - 1) / sizeof(Stored));
  tensor.CopyTo(stored.data());
  if constexpr (std::is_same_v<Stored, T>) {
    return stored;
  } else {
    std::vector<T> values(stored.size());
    std::ranges::transform(stored, values.begin(),
                           [&](Stored value) { return static_cast<T>(widen(value)); });
    return values;
  }
}

}  // namespace

std::string ShapeText(absl::Span<const int64_t> shape) {
  constexpr size_t kMostShown = 8;
  return absl::StrCat("[", absl::StrJoin(shape.subspan(0, kMostShown), ","),
                      shape.size() > kMostShown ? ",...]" : "]");
}

absl::StatusOr<int64_t> ByteSize(std::string_view what, ElementType type,
                                 absl::Span<const int64_t> shape) {
  // Zeros are left out of the product, so that every stride of an empty array fits as well.
  int64_t size = ElementSize(type);
  for (const int64_t dimension : shape) {
    if (dimension < 0) {
      return Invalid(what, " has shape ", ShapeText(shape), "; expected no negative dimension");
    }
    if (__builtin_mul_overflow(size, std::max<int64_t>(dimension, 1), &size)) {
      return Invalid(what, " has shape ", ShapeText(shape), ", whose size overflows 64 bits");
    }
  }
  return std::ranges::contains(shape, 0) ? 0 : size;
}

absl::Status Tensor::Check(std::string_view what) const {
  GRIDSNIP_ASSIGN_OR_RETURN(const int64_t size, ByteSize(what, type, shape));
  if (std::cmp_not_equal(bytes.size(), size)) {
    return Invalid(what, " has ", bytes.size(), " bytes; expected ", size, " for ", Name(type),
                   " of shape ", ShapeText(shape));
  }
  return absl::OkStatus();
}

void Tensor::CopyTo(void* destination) const {
  auto* next = static_cast<char*>(destination);
  for (const std::string_view chunk : bytes.Chunks()) next = std::ranges::copy(chunk, next).out;
}

template <typename T>
std::vector<T> Tensor::Values() const {
  switch (type) {
    case ElementType::kUint8:
    case ElementType::kBool:
      return Convert<uint8_t, T>(*this);
    case ElementType::kUint16:
      return Convert<uint16_t, T>(*this);
    case ElementType::kFloat16:
      return Convert<_Float16, T>(*this);
    case ElementType::kBfloat16:
      return Convert<uint16_t, T>(*this,
                                  [](uint32_t top) { return std::bit_cast<float>(top << 16); });
    case ElementType::kFloat32:
      return Convert<float, T>(*this);
    case ElementType::kFloat64:
      return Convert<double, T>(*this);
    case ElementType::kInt32:
      return Convert<int32_t, T>(*this);
    case ElementType::kInt64:
      return Convert<int64_t, T>(*this);
    case ElementType::kInt8:
      return Convert<int8_t, T>(*this);
    case ElementType::kInt16:
      return Convert<int16_t, T>(*this);
    case ElementType::kUint32:
      return Convert<uint32_t, T>(*this);
    case ElementType::kUint64:
      return Convert<uint64_t, T>(*this);
  }
  return {};
}

template std::vector<float> Tensor::Values() const;
template std::vector<double> Tensor::Values() const;
template std::vector<int64_t> Tensor::Values() const;

}  // namespace gridsnip

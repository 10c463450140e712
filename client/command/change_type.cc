#include "gridsnip/client/command/change_type.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "gridsnip/client/rounding.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

// The least value of an integer type, and one more than its greatest.
std::pair<absl::int128, absl::int128> RangeOf(ElementType type) {
  using enum ElementType;
  const absl::int128 count = absl::int128(1) << (type == kBool ? 1 : 8 * ElementSize(type));
  const bool is_signed = type == kInt8 || type == kInt16 || type == kInt32 || type == kInt64;
  if (is_signed) return {-count / 2, count / 2};
  return {0, count};
}

absl::StatusOr<Tensor> ToIntegers(ElementType type, const Shape& shape,
                                  const std::vector<absl::int128>& values) {
  const auto [least, end] = RangeOf(type);
  const size_t size = ElementSize(type);
  std::string bytes(values.size() * size, '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < least || values[i] >= end) {
      return Invalid("element ", i, " is ", values[i], "; expected ", least, " to ", end - 1,
                     " for ", Name(type));
    }
    const uint64_t bits = absl::Int128Low64(values[i]);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return Tensor{type, shape, absl::Cord(std::move(bytes))};
}

absl::StatusOr<Tensor> ToFloating(ElementType type, const Shape& shape,
                                  const std::vector<double>& values) {
  Tensor tensor = RoundedTensor(type, shape, values);
  const std::vector<double> rounded = tensor.Values<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) && !std::isfinite(rounded[i])) {
      return Invalid("element ", i, " is ", values[i], ", which is too large for ", Name(type));
    }
  }
  return tensor;
}

absl::StatusOr<Tensor> Convert(const Tensor& tensor, ElementType type) {
  if (tensor.type == type) return tensor;
  if (IsFloating(type)) return ToFloating(type, tensor.shape, tensor.Values<double>());
  std::vector<absl::int128> whole;
  if (IsFloating(tensor.type)) {
    for (const double value : tensor.Values<double>()) {
      // From 2^53 on, reading the text may already have changed it.
      if (value != std::trunc(value) || std::abs(value) >= 0x1p53) {
        return Invalid("element ", whole.size(), " is ", value, "; expected an integer",
                       value == std::trunc(value) ? " below 2^53, or a .npy of integers" : "");
      }
      whole.emplace_back(static_cast<int64_t>(value));
    }
  } else {
    const bool wraps = tensor.type == ElementType::kUint64;
    for (const int64_t value : tensor.Values<int64_t>()) {
      whole.push_back(wraps ? absl::int128(static_cast<uint64_t>(value)) : absl::int128(value));
    }
  }
  return ToIntegers(type, tensor.shape, whole);
}

}  // namespace

absl::StatusOr<Tensor> ChangeType(const Path& path, const Tensor& tensor, ElementType type) {
  absl::StatusOr<Tensor> changed = Convert(tensor, type);
  if (!changed.ok()) return InFile(path, changed.status());
  return changed;
}

absl::StatusOr<Tensor> ParseElements(const std::vector<std::string>& texts, ElementType type) {
  std::vector<double> reals;
  std::vector<absl::int128> whole;
  for (const std::string& text : texts) {
    if (bool truth = false; type == ElementType::kBool && absl::SimpleAtob(text, &truth)) {
      whole.emplace_back(truth ? 1 : 0);
    } else if (IsFloating(type) ? !absl::SimpleAtod(text, &reals.emplace_back())
                                : !absl::SimpleAtoi(text, &whole.emplace_back())) {
      return Invalid("\"", Printable(text), "\" is no value of type ", Name(type));
    }
  }
  const Shape shape = {std::ssize(texts)};
  return IsFloating(type) ? ToFloating(type, shape, reals) : ToIntegers(type, shape, whole);
}

}  // namespace gridsnip::command

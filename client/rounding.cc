#include "gridsnip/client/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

namespace gridsnip {
namespace {

uint16_t Float16Bits(double value) { return std::bit_cast<uint16_t>(static_cast<_Float16>(value)); }

uint16_t Bfloat16Bits(double value) {
  // Going through float32 would round twice.
  if (std::isfinite(value) && value != 0) {
    constexpr int kFractionBits = 7;
    constexpr int kLeastExponent = -126;
    const int last_bit = std::max(std::ilogb(value), kLeastExponent) - kFractionBits;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -last_bit)), last_bit);
  }
  return static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16);
}

}  // namespace

Tensor RoundedTensor(ElementType type, Shape shape, absl::Span<const double> values) {
  if (type == ElementType::kFloat64) {
    return Tensor::Of(std::move(shape), std::vector<double>(values.begin(), values.end()));
  }
  if (type == ElementType::kFloat32) {
    return Tensor::Of(std::move(shape), std::vector<float>(values.begin(), values.end()));
  }
  std::vector<uint16_t> bits(values.size());
  std::ranges::transform(values, bits.begin(),
                         type == ElementType::kFloat16 ? Float16Bits : Bfloat16Bits);
  Tensor tensor = Tensor::Of(std::move(shape), std::move(bits));
  tensor.type = type;
  return tensor;
}

}  // namespace gridsnip

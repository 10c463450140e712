// Vectors of the kernels' working precision, and their conversion from and to pixel types.

#if defined(GRIDSNIP_CPU_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LANES_INL_H_
#undef GRIDSNIP_CPU_LANES_INL_H_
#else
#define GRIDSNIP_CPU_LANES_INL_H_
#endif

#include <cstring>
#include <limits>
#include <type_traits>

#include "gridsnip/kernels/cpu/chunk.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Real>
using Lanes = hn::CappedTag<Real, kMaxLanes>;

template <typename Real>
using Vector = hn::VFromD<Lanes<Real>>;

template <typename Real>
inline constexpr int kLanes = hn::MaxLanes(Lanes<Real>());

template <class D, class V>
HWY_INLINE V Reciprocal(D d, V value) {
  return hn::Div(hn::Set(d, 1), value);
}

#include "gridsnip/kernels/rules-inl.h"

template <class D, class V>
HWY_INLINE hn::VFromD<D> Widen(D d, V pixels) {
  using Pixel = hn::TFromV<V>;
  if constexpr (std::is_same_v<Pixel, hn::TFromD<D>>) {
    return pixels;
  } else if constexpr (std::is_integral_v<Pixel>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), pixels));
  } else if constexpr (std::is_same_v<Pixel, hwy::float16_t> &&
                       (HWY_TARGET & (HWY_SSE2 | HWY_EMU128)) != 0) {
    // Highway's emulation takes infinity and NaN for numbers from 65536 up.
    const auto wide = hn::PromoteTo(d, pixels);
    return hn::IfThenElse(hn::Lt(hn::Abs(wide), hn::Set(d, 65536)), wide, hn::Or(wide, hn::Inf(d)));
  } else {
    return hn::PromoteTo(d, pixels);
  }
}

// Integers round to nearest and saturate, and NaN becomes 0.
template <class D, class V>
HWY_INLINE hn::VFromD<D> Narrow(D d, V values) {
  using Pixel = hn::TFromD<D>;
  const hn::DFromV<V> wide;
  if constexpr (std::is_same_v<Pixel, hn::TFromV<V>>) {
    return values;
  } else if constexpr (std::is_same_v<Pixel, double>) {
    return hn::PromoteTo(d, values);
  } else if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
    return Narrow(d, hn::DemoteTo(hn::Rebind<float, D>(), values));
  } else if constexpr (std::is_integral_v<Pixel>) {
    const V capped = hn::Min(values, hn::Set(wide, std::numeric_limits<Pixel>::max()));
    // The sum has no bits left for a fraction, so its low bits are the rounded value.
    const V shifted =
        hn::Add(hn::IfThenElseZero(hn::Gt(values, hn::Zero(wide)), capped), hn::Set(wide, 0x1p23F));
    return hn::TruncateTo(d, hn::BitCast(hn::Rebind<uint32_t, D>(), shifted));
  } else {
    return hn::DemoteTo(d, values);
  }
}

// Writes values * scale + bias as pixels.
template <typename Real, typename Pixel>
HWY_NOINLINE void ConvertValues(const Real* HWY_RESTRICT values, int64_t count, Real scale,
                                Real bias, void* output) {
  // A vector holds fewer doubles than floats.
  using Widest = std::conditional_t<std::is_same_v<Pixel, double>, double, Real>;
  const hn::Rebind<Real, Lanes<Widest>> d;
  const hn::Rebind<Pixel, Lanes<Widest>> narrow;
  const auto convert = [&](auto loaded) HWY_ATTR {
    return Narrow(narrow, hn::MulAdd(loaded, hn::Set(d, scale), hn::Set(d, bias)));
  };
  auto* HWY_RESTRICT pixels = static_cast<Pixel*>(output);
  constexpr int kStep = kLanes<Widest>;
  // Storing part of a vector is slow before AVX-512, so the last vector overlaps the one before.
  if (count >= kStep) {
    const auto write = [&](int64_t i) HWY_ATTR {
      hn::StoreU(convert(hn::LoadU(d, values + i)), narrow, pixels + i);
    };
    for (int64_t i = 0; i < count - kStep; i += kStep) write(i);
    return write(count - kStep);
  }
  Pixel few[kStep];
  hn::StoreU(convert(hn::LoadN(d, values, count)), narrow, few);
  HWY_UNROLL(16)
  for (int i = 0; i < kStep - 1; ++i) {
    if (i < count) pixels[i] = few[i];
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

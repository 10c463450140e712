// Which memory the CPU kernels will need next, where the hardware cannot foresee it.

#if defined(GRIDSNIP_CPU_LOOKAHEAD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LOOKAHEAD_INL_H_
#undef GRIDSNIP_CPU_LOOKAHEAD_INL_H_
#else
#define GRIDSNIP_CPU_LOOKAHEAD_INL_H_
#endif

#include <algorithm>
#include <utility>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

inline constexpr int kLineBytes = 64;

// Empty unless the rectangle around the chunk's taps is small enough to be worth fetching whole.
template <typename Real>
HWY_NOINLINE void FindFootprint(const Region<Real>& region, const Coordinates<Real>& at,
                                ByteRows bytes, Footprint& HWY_RESTRICT footprint) {
  const Lanes<Real> d;
  const auto range = [&](const Axis<Real>& axis, const Real* coordinates) HWY_ATTR {
    auto low = hn::Set(d, axis.last);
    auto high = hn::Zero(d);
    for (int i = 0; i < at.count; i += kLanes<Real>) {
      const auto index = ToIndex(d, axis, hn::Load(d, coordinates + i));
      const auto inside = IsWithin(d, index, Real{0}, axis.last);
      low = hn::MaskedMinOr(low, inside, low, index);
      high = hn::MaskedMaxOr(high, inside, high, index);
    }
    return std::pair<int, int>(hn::ReduceMin(d, low),
                               std::min(hn::ReduceMax(d, high) + 1, axis.last));
  };
  const auto [left, right] = range(region.x, at.x);
  const auto [top, bottom] = range(region.y, at.y);
  const int span = (right - left) * bytes.pixel;
  const int lines_per_row = DivideUp(span, kLineBytes) + 1;
  footprint.count = 0;
  if (span < 0 || bottom < top || int64_t{bottom - top + 1} * lines_per_row > 2 * at.count) return;
  for (int row = top; row <= bottom; ++row) {
    for (int line = 0; line < lines_per_row; ++line) {
      footprint.lines[footprint.count++] =
          row * bytes.row + left * bytes.pixel + std::min(line * kLineBytes, span);
    }
  }
  // Every vector takes as many as the others.
  std::fill_n(footprint.lines + footprint.count, DivideUp(at.count, kLanes<Real>),
              footprint.lines[0]);
}

// For a chunk that reads the same lines of one plane after another.
template <typename Real>
Lookahead AcrossPlanes(const Footprint& footprint, int count) {
  return {.offsets = footprint.lines,
          .per_vector = DivideUp(footprint.count, DivideUp(count, kLanes<Real>))};
}

// About how many bytes further on in the source the crop is, two chunks later.
template <typename Real>
int64_t DriftOf(const Region<Real>& region, ByteRows bytes) {
  const auto offset = [&](int row) {
    const auto taps =
        point::TapsAt<Filter::kNearest>(region, point::Locate(region, row, region.width / 2, 0, 0));
    return int64_t{taps.y.index[0]} * bytes.row + int64_t{taps.x.index[0]} * bytes.pixel;
  };
  const int rows = DivideUp(2 * kChunkPixels, region.width) + 1;
  return rows < region.height ? offset(rows) - offset(0) + bytes.row : 0;
}

// Asks for the share of the vector that starts at pixel number `i`.
template <typename Real, int kChannels>
HWY_INLINE void Prefetch(const Lookahead& ahead, int i) {
  const int32_t* offset = ahead.offsets + i / kLanes<Real> * ahead.per_vector * ahead.step;
  for (int k = 0; k < ahead.per_vector; ++k) hwy::Prefetch(ahead.source + offset[k * ahead.step]);
  for (int k = 0; k < kChannels; ++k) hwy::Prefetch(ahead.outputs[k] + i * ahead.output_step);
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

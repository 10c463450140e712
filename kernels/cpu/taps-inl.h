// The second stage of the CPU kernel: which taps each pixel of a chunk has.

#if defined(GRIDSNIP_CPU_TAPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_TAPS_INL_H_
#undef GRIDSNIP_CPU_TAPS_INL_H_
#else
#define GRIDSNIP_CPU_TAPS_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "gridsnip/kernels/cpu/locate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// What `point::TapsAlong` gives, for each lane of a vector.
template <typename Real, Filter kFilter>
class LaneTaps {
  static constexpr int kTaps = TapCount(kFilter);

 public:
  template <class V, class M>
  HWY_INLINE LaneTaps(const Axis<Real>& axis, Padding padding, V coordinate, M kept) {
    const Lanes<Real> d;
    const V centre = FilterCentre<kFilter>(d, axis, padding, coordinate, kept);
    for (int tap = 0; tap < kTaps; ++tap) {
      const V index = TapIndex<kFilter>(d, axis, padding, centre, tap);
      const auto inside = hn::And(kept, IsWithin(d, index, Real{0}, axis.last));
      hn::StoreU(hn::IfThenElse(inside, index, hn::Set(d, -1)), d, indices_[tap]);
      hn::StoreU(TapWeight<kFilter>(d, hn::Sub(centre, hn::Floor(centre)), tap), d, weights_[tap]);
    }
  }

  // A tap that is outside has the index -1.
  HWY_INLINE void Read(int lane, point::AxisTaps<Real, kFilter>& taps) const {
    for (int tap = 0; tap < kTaps; ++tap) {
      taps.index[tap] = static_cast<int>(indices_[tap][lane]);
      taps.weight[tap] = weights_[tap][lane];
      taps.inside[tap] = taps.index[tap] >= 0;
    }
  }

 private:
  Real indices_[kTaps][kLanes<Real>];
  Real weights_[kTaps][kLanes<Real>];
};

template <typename Real, Filter kFilter>
HWY_NOINLINE void FillTapLists(const Region<Real>& region, const Coordinates<Real>& at,
                               ChunkTaps<Real, kFilter>& HWY_RESTRICT taps) {
  const Lanes<Real> d;
  const Strides strides = {0, region.source.row_stride, region.source.pixel_stride};
  Coordinates<Real> listed;
  for (int i = 0; i < taps.listed_count; ++i) {
    listed.x[i] = at.x[taps.listed_pixels[i]];
    listed.y[i] = at.y[taps.listed_pixels[i]];
  }
  EndCoordinates(taps.listed_count, listed);
  for (int first = 0; first < listed.count; first += kLanes<Real>) {
    const auto x = hn::Load(d, listed.x + first);
    const auto y = hn::Load(d, listed.y + first);
    const auto kept = IsKept(d, region.x, region.y, x, y);
    const LaneTaps<Real, kFilter> across(region.x, region.padding, x, kept);
    const LaneTaps<Real, kFilter> down(region.y, region.padding, y, kept);
    for (int lane = 0; lane < std::min(kLanes<Real>, listed.count - first); ++lane) {
      point::Taps<Real, kFilter> one;
      across.Read(lane, one.x);
      down.Read(lane, one.y);
      taps.lists[first + lane].Set(one, strides, region.fill);
    }
  }
}

template <typename Real>
using Offsets = hn::Rebind<int32_t, Lanes<Real>>;

template <Filter kFilter, class V>
HWY_INLINE auto SquareOffset(V centre_x, V centre_y, ByteRows bytes) {
  const hn::DFromV<V> d;
  const Offsets<hn::TFromV<V>> di;
  const auto along = [&](V centre, int32_t stride) HWY_ATTR {
    if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
      return hn::Mul(hn::DemoteInRangeTo(di, FirstTap<kFilter>(d, centre)), hn::Set(di, stride));
    } else {
      return hn::Mul(hn::ConvertInRangeTo(di, FirstTap<kFilter>(d, centre)), hn::Set(di, stride));
    }
  };
  return hn::Add(along(centre_y, bytes.row), along(centre_x, bytes.pixel));
}

template <class V, typename Real, Filter kFilter>
HWY_INLINE void StoreWeights(V centre_x, V centre_y, int i, ChunkTaps<Real, kFilter>& taps) {
  const Lanes<Real> d;
  const V fraction_x = hn::Sub(centre_x, hn::Floor(centre_x));
  const V fraction_y = hn::Sub(centre_y, hn::Floor(centre_y));
  for (int tap = 0; kFilter != Filter::kNearest && tap < TapCount(kFilter); ++tap) {
    hn::StoreU(TapWeight<kFilter>(d, fraction_x, tap), d, taps.weights_x[tap] + i);
    hn::StoreU(TapWeight<kFilter>(d, fraction_y, tap), d, taps.weights_y[tap] + i);
  }
}

template <typename Real, Filter kFilter>
HWY_NOINLINE void FindTaps(const Region<Real>& region, const Coordinates<Real>& at, ByteRows bytes,
                           ChunkTaps<Real, kFilter>& HWY_RESTRICT taps) {
  const Lanes<Real> d;
  const Offsets<Real> di;
  const Axis<Real> across = region.x;
  const Axis<Real> down = region.y;
  const Padding padding = region.padding;
  int listed = 0;
  for (int i = 0; i < at.count; i += kLanes<Real>) {
    const auto x = hn::Load(d, at.x + i);
    const auto y = hn::Load(d, at.y + i);
    // No padding rule touches a square that lies within the source, so look for one first.
    auto centre_x = ToIndex(d, across, x);
    auto centre_y = ToIndex(d, down, y);
    const auto kept = IsKept(d, across, down, x, y);
    const auto is_square = [&]() HWY_ATTR {
      if (kFilter == Filter::kNearest) {
        return hn::And(IsWithin(d, FirstTap<kFilter>(d, centre_x), Real{0}, across.last),
                       IsWithin(d, FirstTap<kFilter>(d, centre_y), Real{0}, down.last));
      }
      return hn::And(HasInnerTaps<kFilter>(d, across, centre_x),
                     HasInnerTaps<kFilter>(d, down, centre_y));
    };
    auto square = hn::And(kept, is_square());
    if (HWY_UNLIKELY(!hn::AllTrue(d, square))) {
      centre_x =
          hn::IfThenElse(square, centre_x, FilterCentre<kFilter>(d, across, padding, x, kept));
      centre_y = hn::IfThenElse(square, centre_y, FilterCentre<kFilter>(d, down, padding, y, kept));
      square = hn::And(kept, is_square());
    }
    const auto offset = SquareOffset<kFilter>(centre_x, centre_y, bytes);
    auto regular = hn::Le(offset, hn::Set(di, bytes.last_start));
    if constexpr (std::is_same_v<Real, double>) {
      regular = hn::And(regular, hn::DemoteMaskTo(di, d, square));
    } else {
      regular = hn::And(regular, hn::RebindMask(di, square));
    }
    hn::Store(hn::IfThenElseZero(regular, offset), di, taps.byte_offsets + i);
    StoreWeights(centre_x, centre_y, i, taps);
    if (HWY_UNLIKELY(!hn::AllTrue(di, regular))) {
      const auto others = hn::AndNot(regular, hn::FirstN(di, at.count - i));
      listed += hn::CompressStore(hn::Iota(di, i), others, di, taps.listed_pixels + listed);
    }
  }
  taps.count = at.count;
  taps.listed_count = listed;
  FillTapLists(region, at, taps);
}

// Lists every pixel. Vector code finds the regular ones, where their offsets fit into its lanes.
template <typename Real, Filter kFilter>
HWY_NOINLINE void ListAllTaps(const Region<Real>& region, const Coordinates<Real>& at,
                              ChunkTaps<Real, kFilter>& taps) {
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max();
  const SourceEntry& source = region.source;
  if (LastPixelOffset(source) > kMost) {
    taps.count = taps.listed_count = at.count;
    for (int i = 0; i < at.count; ++i) taps.listed_pixels[i] = i;
    return FillTapLists(region, at, taps);
  }
  // Here the offsets count elements.
  FindTaps(region, at, {source.row_stride, source.pixel_stride, kMost}, taps);
  // From the end, as each list that exists moves to the same place or a later one.
  for (int i = at.count - 1, left = taps.listed_count; i >= left; --i) {
    if (left > 0 && taps.listed_pixels[left - 1] == i) {
      taps.lists[i] = taps.lists[--left];
    } else {
      taps.ListSquare(i, source);
    }
    taps.listed_pixels[i] = i;
  }
  taps.listed_count = at.count;
}

// What `Locate` and `FindTaps` give for one sample of a mapping, in one pass and with one check.
// Returns false, and leaves nothing of use, unless every square lies well within the source.
template <typename Real, Filter kFilter>
HWY_NOINLINE bool FindInnerTaps(const Region<Real>& region, int first, int count, int sample,
                                ByteRows bytes, ChunkTaps<Real, kFilter>& HWY_RESTRICT taps) {
  const Lanes<Real> d;
  // As unsigned integers, negative numbers and NaN rank above all others.
  const hn::RebindToUnsigned<Lanes<Real>> bits;
  const Axis<Real> across = region.x;
  const Axis<Real> down = region.y;
  auto most_x = hn::Zero(bits);
  auto most_y = hn::Zero(bits);
  MapPixels(region, first, count, sample, [&](int i, auto x, auto y) HWY_ATTR {
    const auto centre_x = ToIndex(d, across, x);
    const auto centre_y = ToIndex(d, down, y);
    const auto rank = [&](auto centre) HWY_ATTR {
      return hn::BitCast(bits, kFilter == Filter::kBicubic ? FirstTap<kFilter>(d, centre) : centre);
    };
    most_x = hn::Max(most_x, rank(centre_x));
    most_y = hn::Max(most_y, rank(centre_y));
    hn::StoreU(SquareOffset<kFilter>(centre_x, centre_y, bytes), Offsets<Real>(),
               taps.byte_offsets + i);
    StoreWeights(centre_x, centre_y, i, taps);
  });
  hn::StoreU(hn::Zero(Offsets<Real>()), Offsets<Real>(), taps.byte_offsets + count);
  StoreWeights(hn::Zero(d), hn::Zero(d), count, taps);
  taps.count = count;
  taps.listed_count = 0;
  const Real right = std::ceil(std::bit_cast<Real>(hn::ReduceMax(bits, most_x)));
  const Real bottom = std::ceil(std::bit_cast<Real>(hn::ReduceMax(bits, most_y)));
  const auto fits = [](Real tap, const Axis<Real>& axis) {
    return !std::signbit(tap) && tap + TapCount(kFilter) <= axis.last;
  };
  return fits(right, across) && fits(bottom, down) &&
         static_cast<int64_t>(bottom) * bytes.row + static_cast<int64_t>(right) * bytes.pixel <=
             bytes.last_start;
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

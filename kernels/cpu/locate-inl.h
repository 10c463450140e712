// The first stage of the CPU kernel: where each pixel of a chunk samples, and with which taps.

#if defined(GRIDSNIP_CPU_LOCATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LOCATE_INL_H_
#undef GRIDSNIP_CPU_LOCATE_INL_H_
#else
#define GRIDSNIP_CPU_LOCATE_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Calls `visit(i, x, y)` with the coordinates of one sample of the pixels from number `first + i`
// on, until `count` are covered. The lanes past the end of a row are overwritten by the next call.
template <typename Real, class Visit>
HWY_INLINE void MapPixels(const Region<Real>& region, int first, int count, int sample,
                          Visit visit) {
  const Lanes<Real> d;
  const Mapping<Real> mapping = region.mapping;
  const auto offset_x = hn::Set(d, SampleOffset(sample % region.samples_x, region.sample_step_x));
  const Real offset_y = SampleOffset(sample / region.samples_x, region.sample_step_y);
  const int width = region.width;
  int row = first / width;
  int column = first % width;
  for (int done = 0; done < count; ++row, column = 0) {
    const int end = std::min(count, done + width - column);
    const auto t = hn::Set(d, row + offset_y);
    auto columns = hn::Add(hn::Iota(d, 0), hn::Set(d, column));
    Vector<Real> x;
    Vector<Real> y;
    MapPoint(d, mapping, hn::Add(columns, offset_x), t, x, y);
    int i = done;
    // One vector ahead, so that the visit does not wait for the division.
    for (; i + kLanes<Real> < end; i += kLanes<Real>) {
      const Vector<Real> ready_x = x;
      const Vector<Real> ready_y = y;
      columns = hn::Add(columns, hn::Set(d, kLanes<Real>));
      MapPoint(d, mapping, hn::Add(columns, offset_x), t, x, y);
      visit(i, ready_x, ready_y);
    }
    visit(i, x, y);
    done = end;
  }
}

// The coordinates of `count` pixels, which are numbered row by row through the crop: those of
// sample number `first_sample`, then those of the next, for `samples` in all.
template <typename Real>
HWY_NOINLINE void Locate(const Region<Real>& region, int first, int count, int first_sample,
                         int samples, Coordinates<Real>& HWY_RESTRICT found) {
  const Lanes<Real> d;
  if (region.coordinates != nullptr) {
    const Real* pairs = region.coordinates + int64_t{2} * first;
    int i = 0;
    for (; i + kLanes<Real> <= count; i += kLanes<Real>) {
      Vector<Real> x;
      Vector<Real> y;
      hn::LoadInterleaved2(d, pairs + 2 * i, x, y);
      hn::Store(x, d, found.x + i);
      hn::Store(y, d, found.y + i);
    }
    for (; i < count; ++i) {
      found.x[i] = pairs[2 * i];
      found.y[i] = pairs[2 * i + 1];
    }
  } else {
    for (int k = 0; k < samples; ++k) {
      MapPixels(region, first, count, first_sample + k, [&](int i, auto x, auto y) HWY_ATTR {
        hn::StoreU(x, d, found.x + k * count + i);
        hn::StoreU(y, d, found.y + k * count + i);
      });
    }
  }
  found.count = samples * count;
  hn::StoreU(hn::NaN(d), d, found.x + found.count);
  hn::StoreU(hn::NaN(d), d, found.y + found.count);
}

template <typename Real, Filter kFilter>
HWY_NOINLINE void FillTapLists(const Region<Real>& region, const Coordinates<Real>& at,
                               ChunkTaps<Real, kFilter>& taps) {
  const Strides strides = {0, region.source.row_stride, region.source.pixel_stride};
  for (int i = 0; i < taps.listed_count; ++i) {
    const int pixel = taps.listed_pixels[i];
    taps.lists[i].Set(point::TapsAt<kFilter>(region, {at.x[pixel], at.y[pixel]}), strides,
                      region.fill);
  }
}

template <typename Real, Filter kFilter>
void ListAllTaps(const Region<Real>& region, const Coordinates<Real>& at,
                 ChunkTaps<Real, kFilter>& taps) {
  taps.count = taps.listed_count = at.count;
  for (int i = 0; i < at.count; ++i) taps.listed_pixels[i] = i;
  FillTapLists(region, at, taps);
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
    constexpr Real kMargin = kFilter == Filter::kBicubic ? 1 : 0;
    const auto is_square = [&]() HWY_ATTR {
      return hn::And(
          hn::And(hn::Ge(centre_x, hn::Set(d, kMargin)), hn::Ge(centre_y, hn::Set(d, kMargin))),
          hn::And(hn::Lt(centre_x, hn::Set(d, across.last - kMargin)),
                  hn::Lt(centre_y, hn::Set(d, down.last - kMargin))));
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

// The first stage of the CPU kernel: where each pixel of a chunk samples, and with which taps.

#if defined(GRIDSNIP_CPU_LOCATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LOCATE_INL_H_
#undef GRIDSNIP_CPU_LOCATE_INL_H_
#else
#define GRIDSNIP_CPU_LOCATE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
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

// Such a crop's rows would leave most of each vector unused.
template <typename Real>
bool IsNarrow(const Region<Real>& region) {
  return region.width < kLanes<Real>;
}

// As `Locate`, with vectors that run on across rows and samples.
template <typename Real>
HWY_INLINE void LocateNarrow(const Region<Real>& region, int first, int count, int first_sample,
                             int samples, Coordinates<Real>& HWY_RESTRICT found) {
  const Lanes<Real> d;
  const Mapping<Real> mapping = region.mapping;
  const auto half = hn::Set(d, 0.5);
  // Gives the quotient and the remainder, which are exact for whole numbers as small as these.
  const auto divider = [&](int divisor) HWY_ATTR {
    return [&, divisor, inverse = Real{1} / divisor](Vector<Real> number) HWY_ATTR {
      const auto quotient = hn::Floor(hn::Mul(hn::Add(number, half), hn::Set(d, inverse)));
      return std::array{quotient, hn::NegMulAdd(quotient, hn::Set(d, divisor), number)};
    };
  };
  const auto by_count = divider(count);
  const auto by_width = divider(region.width);
  const auto by_samples = divider(region.samples_x);
  const auto first_row = hn::Set(d, first / region.width);
  const auto first_column = hn::Set(d, first % region.width);
  const auto within = [&](auto pixel, auto sample, Real step) HWY_ATTR {
    return hn::Add(pixel, hn::Mul(hn::Add(sample, half), hn::Set(d, step)));
  };
  for (int i = 0; i < samples * count; i += kLanes<Real>) {
    const auto [sample, pixel] = by_count(hn::Add(hn::Iota(d, 0), hn::Set(d, i)));
    const auto [row, column] = by_width(hn::Add(pixel, first_column));
    const auto [sample_y, sample_x] = by_samples(hn::Add(sample, hn::Set(d, first_sample)));
    Vector<Real> x;
    Vector<Real> y;
    MapPoint(d, mapping, within(column, sample_x, region.sample_step_x),
             within(hn::Add(row, first_row), sample_y, region.sample_step_y), x, y);
    hn::Store(x, d, found.x + i);
    hn::Store(y, d, found.y + i);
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
  } else if (IsNarrow(region)) {
    LocateNarrow(region, first, count, first_sample, samples, found);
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

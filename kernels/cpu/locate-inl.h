// The first stage of the CPU kernel: where each pixel of a chunk samples, and with which taps.

#if defined(GRIDSNIP_CPU_LOCATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LOCATE_INL_H_
#undef GRIDSNIP_CPU_LOCATE_INL_H_
#else
#define GRIDSNIP_CPU_LOCATE_INL_H_
#endif

#include <algorithm>
#include <cstring>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// The coordinates of one sample of `count` pixels, which are numbered row by row through the crop.
template <typename Real>
HWY_NOINLINE void Locate(const Region<Real>& region, int first, int count, int sample_y,
                         int sample_x, Coordinates<Real>& HWY_RESTRICT found) {
  const Lanes<Real> d;
  hn::VFromD<Lanes<Real>> x;
  hn::VFromD<Lanes<Real>> y;
  found.count = count;
  if (region.coordinates != nullptr) {
    const Real* pairs = region.coordinates + int64_t{2} * first;
    int i = 0;
    for (; i + kLanes<Real> <= count; i += kLanes<Real>) {
      hn::LoadInterleaved2(d, pairs + 2 * i, x, y);
      hn::Store(x, d, found.x + i);
      hn::Store(y, d, found.y + i);
    }
    for (; i < count; ++i) {
      found.x[i] = pairs[2 * i];
      found.y[i] = pairs[2 * i + 1];
    }
  } else {
    const Mapping<Real> mapping = region.mapping;
    const auto offset_x = hn::Set(d, SampleOffset(sample_x, region.sample_step_x));
    int row = first / region.width;
    int column = first % region.width;
    for (int done = 0; done < count; ++row, column = 0) {
      const int run = std::min(count - done, region.width - column);
      const auto t = hn::Set(d, row + SampleOffset(sample_y, region.sample_step_y));
      auto columns = hn::Iota(d, column);
      for (int i = done; i < done + run; i += kLanes<Real>) {
        MapPoint(d, mapping, hn::Add(columns, offset_x), t, x, y);
        hn::StoreU(x, d, found.x + i);
        hn::StoreU(y, d, found.y + i);
        columns = hn::Add(columns, hn::Set(d, kLanes<Real>));
      }
      done += run;
    }
  }
  hn::StoreU(hn::NaN(d), d, found.x + count);
  hn::StoreU(hn::NaN(d), d, found.y + count);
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
  taps.listed_count = at.count;
  for (int i = 0; i < at.count; ++i) taps.listed_pixels[i] = i;
  FillTapLists(region, at, taps);
}

// Byte distances in a source whose regular pixels are read as rows of bytes.
struct ByteRows {
  int32_t row;
  int32_t pixel;
  // The last offset from which whole words can be read without leaving the source.
  int32_t last_start;
};

template <Filter kFilter>
HWY_NOINLINE void FindTaps(const Region<float>& region, const Coordinates<float>& at,
                           ByteRows bytes, ChunkTaps<float, kFilter>& HWY_RESTRICT taps) {
  constexpr int kTaps = TapCount(kFilter);
  const Lanes<float> d;
  const hn::RebindToSigned<Lanes<float>> di;
  const Axis<float> across = region.x;
  const Axis<float> down = region.y;
  const Padding padding = region.padding;
  int listed = 0;
  for (int i = 0; i < at.count; i += kLanes<float>) {
    const auto x = hn::Load(d, at.x + i);
    const auto y = hn::Load(d, at.y + i);
    // No padding rule touches a square that lies within the source, so look for one first.
    auto centre_x = ToIndex(d, across, x);
    auto centre_y = ToIndex(d, down, y);
    const auto kept = IsKept(d, across, down, x, y);
    constexpr float kMargin = kTaps == 4 ? 1 : 0;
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
    const auto offset = hn::Add(
        hn::Mul(hn::ConvertInRangeTo(di, FirstTap<kFilter>(d, centre_y)), hn::Set(di, bytes.row)),
        hn::Mul(hn::ConvertInRangeTo(di, FirstTap<kFilter>(d, centre_x)),
                hn::Set(di, bytes.pixel)));
    const auto regular =
        hn::And(hn::RebindMask(di, square), hn::Le(offset, hn::Set(di, bytes.last_start)));
    hn::Store(hn::IfThenElseZero(regular, offset), di, taps.byte_offsets + i);
    const auto fraction_x = hn::Sub(centre_x, hn::Floor(centre_x));
    const auto fraction_y = hn::Sub(centre_y, hn::Floor(centre_y));
    for (int tap = 0; kTaps > 1 && tap < kTaps; ++tap) {
      hn::Store(TapWeight<kFilter>(d, fraction_x, tap), d, taps.weights_x[tap] + i);
      hn::Store(TapWeight<kFilter>(d, fraction_y, tap), d, taps.weights_y[tap] + i);
    }
    if (HWY_UNLIKELY(!hn::AllTrue(di, regular))) {
      const auto others = hn::AndNot(regular, hn::FirstN(di, at.count - i));
      listed += hn::CompressStore(hn::Iota(di, i), others, di, taps.listed_pixels + listed);
    }
  }
  taps.listed_count = listed;
  FillTapLists(region, at, taps);
}

// Empty unless the rectangle around the chunk's taps is small enough to be worth fetching whole.
inline Footprint FindFootprint(const Region<float>& region, const Coordinates<float>& at,
                               ByteRows bytes) {
  const Lanes<float> d;
  const auto range = [&](const Axis<float>& axis, const float* coordinates) HWY_ATTR {
    auto low = hn::Set(d, axis.last);
    auto high = hn::Zero(d);
    for (int i = 0; i < at.count; i += kLanes<float>) {
      const auto index = ToIndex(d, axis, hn::Load(d, coordinates + i));
      const auto inside = IsWithin(d, index, 0.0F, axis.last);
      low = hn::MaskedMinOr(low, inside, low, index);
      high = hn::MaskedMaxOr(high, inside, high, index);
    }
    const int first = static_cast<int>(hn::ReduceMin(d, low));
    return std::pair(first,
                     static_cast<int>(std::min(hn::ReduceMax(d, high) + 1, axis.last)) - first + 1);
  };
  const auto [left, columns] = range(region.x, at.x);
  const auto [top, rows] = range(region.y, at.y);
  const int64_t lines = int64_t{rows} * (columns * bytes.pixel / 64 + 1);
  if (columns <= 0 || lines > int64_t{at.count} * region.samples_y * 2) return {};
  return {int64_t{top} * bytes.row + left * bytes.pixel, rows, columns * bytes.pixel};
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

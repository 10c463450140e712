// The first stage of the CPU kernel: where each pixel of a chunk samples.

#if defined(GRIDSNIP_CPU_LOCATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LOCATE_INL_H_
#undef GRIDSNIP_CPU_LOCATE_INL_H_
#else
#define GRIDSNIP_CPU_LOCATE_INL_H_
#endif

#include <algorithm>
#include <array>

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
  const int top = first / region.width;
  const auto first_row = hn::Set(d, top);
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

template <typename Real>
HWY_INLINE void EndCoordinates(int count, Coordinates<Real>& found) {
  const Lanes<Real> d;
  found.count = count;
  hn::StoreU(hn::NaN(d), d, found.x + count);
  hn::StoreU(hn::NaN(d), d, found.y + count);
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
  EndCoordinates(samples * count, found);
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

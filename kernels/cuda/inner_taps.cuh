// The taps of a sample that lies well within its source, where no padding rule applies. Nearly all
// samples do, and they cost a fraction of the general case.
#pragma once

#include "gridsnip/kernels/taps.h"

namespace gridsnip::cuda {

template <typename Real>
__device__ __forceinline__ point::Point<Real> IndexOf(const Region<Real>& region,
                                                      point::Point<Real> at) {
  const point::Lane<Real> d;
  return {point::ToIndex(d, region.x, at.x), point::ToIndex(d, region.y, at.y)};
}

// Whether the taps, and `kSpare` more columns to their right, are all in the source.
template <Filter kFilter, int kSpare = 0, typename Real>
__device__ __forceinline__ bool IsInner(const Region<Real>& region, point::Point<Real> index) {
  const point::Lane<Real> d;
  return point::HasInnerTaps<kFilter, kSpare>(d, region.x, index.x) &
         point::HasInnerTaps<kFilter>(d, region.y, index.y);
}

template <typename Real, Filter kFilter>
struct InnerTaps {
  static constexpr int kSide = TapCount(kFilter);

  InnerTaps() = default;

  // The weights come multiplied by `scale`.
  __device__ __forceinline__ explicit InnerTaps(point::Point<Real> index, Real scale = 1) {
    const point::Lane<Real> d;
    left = static_cast<int>(point::FirstTap<kFilter>(d, index.x));
    top = static_cast<int>(point::FirstTap<kFilter>(d, index.y));
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
      const Real down = point::TapWeight<kFilter>(d, index.y - point::Floor(index.y), i) * scale;
#pragma unroll
      for (int j = 0; j < kSide; ++j) {
        weights[i][j] = down * point::TapWeight<kFilter>(d, index.x - point::Floor(index.x), j);
      }
    }
  }

  int left;
  int top;
  Real weights[kSide][kSide];
};

}  // namespace gridsnip::cuda

// Blends a small upright region of many planes, as in RoIAlign, one side at a time: down the source
// in vectors along its rows, and then across it in vectors of channels. Neither step gathers.

#if defined(GRIDSNIP_CPU_UPRIGHT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_UPRIGHT_INL_H_
#undef GRIDSNIP_CPU_UPRIGHT_INL_H_
#else
#define GRIDSNIP_CPU_UPRIGHT_INL_H_
#endif

#include <algorithm>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "gridsnip/kernels/cpu/lookahead-inl.h"
#include "gridsnip/kernels/cpu/runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// The taps in the source of each pixel along one side of a crop, and what the others add.
template <typename Real>
struct SideTaps {
  static constexpr int kMost = 256;

  template <Filter kFilter>
  HWY_NOINLINE void List(const Region<Real>& region, bool across) {
    const int samples = across ? region.samples_x : region.samples_y;
    const int pixels = across ? region.width : region.height;
    // Across, a tap stands for a whole column of samples.
    const Real fill = across ? region.fill * region.samples_y : region.fill;
    int count = 0;
    for (int pixel = 0; pixel < pixels; ++pixel) {
      starts[pixel] = count;
      filled[pixel] = 0;
      for (int sample = 0; sample < samples; ++sample) {
        const auto taps = point::UprightTaps<kFilter>(region, across, pixel, sample);
        for (int i = 0; i < TapCount(kFilter); ++i) {
          indices[count] = taps.index[i];
          weights[count] = taps.weight[i];
          count += taps.inside[i];
          if (!taps.inside[i]) filled[pixel] += taps.weight[i] * fill;
        }
      }
    }
    starts[pixels] = count;
  }

  int starts[kMost + 1];
  Real filled[kMost];
  int indices[kMost];
  Real weights[kMost];
};

template <typename Pixel, Filter kFilter>
class UprightBlender {
  using Real = RealFor<Pixel>;

 public:
  // Gives up on a region that does not suit. The order of the sums depends on that, so it asks
  // nothing about the tile.
  bool Aim(const Region<Real>& region) {
    constexpr int kTaps = TapCount(kFilter);
    constexpr int kMostSamples = SideTaps<Real>::kMost / kTaps;
    // A pixel's few taps are gathered sooner.
    constexpr int kFewTaps = 4;
    if (region.source.pixel_stride != 1 || region.channels < kGroup || !IsUpright(region) ||
        region.samples_x * region.samples_y * kTaps * kTaps <= kFewTaps ||
        region.width > kMostSamples / region.samples_x ||
        region.height > kMostSamples / region.samples_y) {
      return false;
    }
    across_.template List<kFilter>(region, true);
    const auto columns = absl::MakeSpan(across_.indices, across_.starts[region.width]);
    if (columns.empty()) return false;
    const auto [left, right] = std::ranges::minmax(columns);
    span_ = DivideUp(right + 1 - left, kLanes<Real>) * kLanes<Real>;
    left_ = std::min(left, region.source.width - span_);
    // Columns between the taps are blended in vain.
    if (left_ < 0 || span_ > std::min<int>(kMostSpan, 4 * std::ssize(columns))) return false;
    down_.template List<kFilter>(region, false);
    return true;
  }

  // Sums the samples of `count` pixels, from number `first` on, into an interleaved block.
  HWY_NOINLINE void Blend(const Region<Real>& region, int first, int count,
                          const Block<Real>& sums) {
    const int width = region.width;
    const int end_row = DivideUp(first + count, width);
    const int band = kMostSpan / span_;
    const BlockPrefetcher<Real> prefetcher(region, sums, SlotPixel(region, first), count);
    for (int channel = 0; channel < sums.channels; channel += kGroup) {
      // Past the last channel, that one is blended again.
      int64_t planes[kGroup];
      for (int k = 0; k < kGroup; ++k) {
        const int64_t plane = sums.first_channel + std::min(channel + k, sums.channels - 1);
        planes[k] = plane * region.source.channel_stride + left_;
      }
      for (int top = first / width; top < end_row; top += band) {
        const int rows = std::min(band, end_row - top);
        for (int i = 0; i < rows; ++i) {
          BlendDown(region.source, planes, top + i, by_plane_ + i * span_, rows * span_);
        }
        Transpose(by_plane_, rows * span_, kGroup, rows * span_, by_column_, kGroup);
        for (int row = top; row < top + rows; ++row) {
          for (int column = 0; column < width; ++column) {
            const int pixel = row * width + column - first;
            if (pixel < 0 || pixel >= count) continue;
            if (channel == 0) prefetcher.Fetch(pixel);
            BlendAcross(by_column_ + (row - top) * span_ * kGroup, column,
                        sums.values + int64_t{pixel} * sums.pixel_pitch + channel);
          }
        }
      }
    }
  }

 private:
  // The channels that are turned at once, and the columns of the source in all their rows.
  static constexpr int kGroup = kMaxLanes;
  static constexpr int kMostSpan = 320;

  // Sums the taps of one row of the crop, for planes that start at these offsets.
  HWY_INLINE void BlendDown(const SourceEntry& source, const int64_t (&planes)[kGroup], int row,
                            Real* HWY_RESTRICT to, int64_t pitch) const {
    const Lanes<Real> d;
    const hn::Rebind<Pixel, Lanes<Real>> narrow;
    const int64_t span = span_;
    const auto filled = hn::Set(d, down_.filled[row]);
    int tap = down_.starts[row];
    const auto add = [&]<int kTaps, bool kFirst>() HWY_ATTR {
      const Pixel* lines[kTaps + 1];
      Vector<Real> weights[kTaps + 1];
      for (int i = 0; i < kTaps; ++i, ++tap) {
        lines[i] = PlaneOf<Pixel>(source, 0) + int64_t{down_.indices[tap]} * source.row_stride;
        weights[i] = hn::Set(d, down_.weights[tap]);
      }
      for (int k = 0; k < kGroup; ++k) {
        Real* place = to + k * pitch;
        int64_t x = planes[k];
        do {
          auto sum = kFirst ? filled : hn::Load(d, place);
          for (int i = 0; i < kTaps; ++i) {
            sum = hn::MulAdd(Widen(d, hn::LoadU(narrow, lines[i] + x)), weights[i], sum);
          }
          hn::Store(sum, d, place);
          place += kLanes<Real>;
        } while ((x += kLanes<Real>) < planes[k] + span);
      }
    };
    const auto left = [&] { return down_.starts[row + 1] - tap; };
    if (left() >= 4) {
      add.template operator()<4, true>();
    } else if (left() >= 2) {
      add.template operator()<2, true>();
    } else {
      add.template operator()<0, true>();
    }
    while (left() >= 4) add.template operator()<4, false>();
    while (left() > 0) add.template operator()<1, false>();
  }

  HWY_INLINE void BlendAcross(const Real* row, int column, Real* HWY_RESTRICT to) const {
    const Lanes<Real> d;
    constexpr int kVectors = kGroup / kLanes<Real>;
    Vector<Real> sums[kVectors];
    for (auto& sum : sums) sum = hn::Set(d, across_.filled[column]);
    for (int tap = across_.starts[column]; tap < across_.starts[column + 1]; ++tap) {
      const Real* values = row + (across_.indices[tap] - left_) * kGroup;
      for (int k = 0; k < kVectors; ++k) {
        sums[k] = hn::MulAdd(hn::Load(d, values + k * kLanes<Real>),
                             hn::Set(d, across_.weights[tap]), sums[k]);
      }
    }
    for (int k = 0; k < kVectors; ++k) hn::Store(sums[k], d, to + k * kLanes<Real>);
  }

  SideTaps<Real> across_;
  SideTaps<Real> down_;
  // The columns of the source that are read, in whole vectors.
  int left_ = 0;
  int span_ = 0;
  alignas(64) Real by_plane_[kGroup * kMostSpan];
  alignas(64) Real by_column_[kMostSpan * kGroup];
};

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Which memory the CPU kernels will need next, where the hardware cannot foresee it.

#if defined(GRIDSNIP_CPU_LOOKAHEAD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_LOOKAHEAD_INL_H_
#undef GRIDSNIP_CPU_LOOKAHEAD_INL_H_
#else
#define GRIDSNIP_CPU_LOOKAHEAD_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <utility>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

inline constexpr int kPlanesAhead = 2;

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
  footprint.per_vector = 0;
  if (span < 0 || bottom < top || int64_t{bottom - top + 1} * lines_per_row > 2 * at.count) return;
  int count = 0;
  for (int row = top; row <= bottom; ++row) {
    for (int line = 0; line < lines_per_row; ++line) {
      footprint.lines[count++] =
          row * bytes.row + left * bytes.pixel + std::min(line * kLineBytes, span);
    }
  }
  const int vectors = DivideUp(at.count, kLanes<Real>);
  footprint.per_vector = DivideUp(count, vectors);
  std::fill_n(footprint.lines + count, vectors, footprint.lines[0]);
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

// Whether `count` pixels of some channels fill one stretch of the output, or close to it.
template <typename Real>
bool FillsOneStretch(const Region<Real>& region, int count) {
  return region.output_pixel_stride != 1 || count >= region.output_channel_stride;
}

// Points the streams of `ahead` at some channels of `count` pixels of the output.
template <int kStreams, typename Real>
HWY_INLINE void AimAtOutput(const Region<Real>& region, int first_channel, int channels, int pixel,
                            int count, Lookahead& ahead) {
  ahead.output_step = ElementSize(region.output_type);
  for (int k = 0; k < kStreams; ++k) {
    const int channel = first_channel + std::min(k, channels - 1);
    const int64_t index = FillsOneStretch(region, count)
                              ? region.OutputIndex(pixel, 0) + int64_t{channel} * count
                              : region.OutputIndex(pixel, region.RuleOf(channel).destination);
    ahead.outputs[k] = static_cast<const std::byte*>(region.output) + index * ahead.output_step;
  }
}

// Asks for one vector's share of a `Lookahead` at a time.
template <typename Pixel, int kChannels>
class Prefetcher {
  static constexpr int kPixels = kLanes<RealFor<Pixel>>;

 public:
  HWY_INLINE explicit Prefetcher(const Lookahead& ahead) : ahead_(ahead) {
    if (kChannels > 1 || ahead.footprint == nullptr) return;
    lines_ = ahead.footprint->lines;
    per_vector_ = ahead.footprint->per_vector;
  }

  // `offsets` are the vector's own.
  HWY_INLINE void Next(const int32_t* offsets) {
    if (lines_ != nullptr) {
      for (int k = 0; k < per_vector_; ++k) hwy::Prefetch(ahead_.source + *lines_++);
    } else {
      constexpr int kPerLine = std::bit_floor(kLineBytes / (kChannels * sizeof(Pixel)));
      for (int k = 0; k < kPixels; k += kPerLine) hwy::Prefetch(ahead_.source + offsets[k]);
    }
    for (int k = 0; k < kChannels; ++k) hwy::Prefetch(ahead_.outputs[k] + written_);
    written_ += kPixels * ahead_.output_step;
  }

 private:
  const Lookahead& ahead_;
  const int32_t* lines_ = nullptr;
  int per_vector_ = 0;
  int64_t written_ = 0;
};

// Asks for the lines of the output that a block of `count` pixels will fill, in as many parts.
template <typename Real>
class BlockPrefetcher {
 public:
  BlockPrefetcher(const Region<Real>& region, const Block<Real>& block, int pixel, int count)
      : region_(region),
        block_(block),
        pixel_(pixel),
        count_(count),
        element_size_(ElementSize(region.output_type)),
        stretch_(FillsOneStretch(region, count) ? At(block.first_channel) : nullptr) {}

  HWY_INLINE void Fetch(int part) const {
    if (stretch_ != nullptr) {
      return Fetch(stretch_ + part * element_size_ * block_.channels, block_.channels);
    }
    for (int channel = part; channel < block_.channels; channel += count_) {
      Fetch(At(region_.RuleOf(block_.first_channel + channel).destination), count_);
    }
  }

 private:
  [[nodiscard]] const std::byte* At(int channel) const {
    return static_cast<const std::byte*>(region_.output) +
           region_.OutputIndex(pixel_, channel) * element_size_;
  }

  HWY_INLINE void Fetch(const std::byte* start, int elements) const {
    for (int64_t i = 0; i < elements * element_size_; i += kLineBytes) hwy::Prefetch(start + i);
  }

  const Region<Real>& region_;
  Block<Real> block_;
  int pixel_;
  int count_;
  int64_t element_size_;
  const std::byte* stretch_;
};

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Nearest sampling that changes no value, and so copies whole pixels without blending them.

#if defined(GRIDSNIP_CPU_COPY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_COPY_INL_H_
#undef GRIDSNIP_CPU_COPY_INL_H_
#else
#define GRIDSNIP_CPU_COPY_INL_H_
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Set if the region's pixels can be copied. Nothing is read past a pixel, so all of those in the
// source are regular.
template <typename Pixel, typename Real>
std::optional<ByteRows> RowsToCopy(const Region<Real>& region) {
  const SourceEntry& source = region.source;
  const bool unchanged =
      region.samples_y * region.samples_x == 1 && region.channel_rules == nullptr &&
      Pixels::Any(region.output_type, []<typename To>() { return std::is_same_v<To, Pixel>; });
  const bool interleaved = (source.channel_stride == 1 || region.channels == 1) &&
                           region.output_pixel_stride == region.channels;
  constexpr int32_t kMost = std::numeric_limits<int32_t>::max();
  constexpr int32_t kSize = sizeof(Pixel);
  const int64_t furthest =
      std::max<int64_t>({LastPixelOffset(source), source.row_stride, source.pixel_stride});
  if (!unchanged || !interleaved || furthest > kMost / kSize) return std::nullopt;
  return ByteRows{source.row_stride * kSize, source.pixel_stride * kSize, kMost};
}

inline constexpr int kPixelsPerPrefetch = 8;

// Lays `size` bytes from each offset back to back. The last piece may overlap the one before.
template <int kPiece>
HWY_NOINLINE void CopyInPieces(const void* source, absl::Span<const int32_t> offsets, int size,
                               void* output) {
  auto* HWY_RESTRICT to = static_cast<std::byte*>(output);
  const auto* pixels = static_cast<const std::byte*>(source);
  // The copies alone would wait for one cache line at a time.
  for (size_t i = 0; i < offsets.size(); i += kPixelsPerPrefetch)
    hwy::Prefetch(pixels + offsets[i]);
  if (size == kPiece) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < offsets.size(); ++i)
      std::memcpy(to + i * kPiece, pixels + offsets[i], kPiece);
    return;
  }
  const int last = size - kPiece;
  for (const int32_t offset : offsets) {
    const std::byte* from = pixels + offset;
    for (int i = 0; kPiece > 1 && i < last; i += kPiece) std::memcpy(to + i, from + i, kPiece);
    std::memcpy(to + last, from + last, kPiece);
    to += size;
  }
}

// Writes a chunk that starts at pixel number `first` of the crop. The taps follow `RowsToCopy`.
template <typename Pixel, typename Real>
HWY_NOINLINE void CopyPixels(const Region<Real>& region,
                             const ChunkTaps<Real, Filter::kNearest>& taps, int first) {
  constexpr std::array kCopiers = {CopyInPieces<1>, CopyInPieces<2>,  CopyInPieces<4>,
                                   CopyInPieces<8>, CopyInPieces<16>, CopyInPieces<32>};
  const size_t size = region.channels * sizeof(Pixel);
  const auto copy = kCopiers[std::min<size_t>(std::bit_width(size), kCopiers.size()) - 1];
  const auto output = [&](int pixel) {
    return static_cast<Pixel*>(region.output) + region.OutputIndex(pixel, 0);
  };
  ForEachRun(region, first, taps.count, [&](int done, int pixel, int run) HWY_ATTR {
    copy(region.source.pixels, absl::MakeSpan(taps.byte_offsets + done, run), size, output(pixel));
  });
  if (taps.listed_count == 0) return;
  Pixel fill;
  ConvertValues<Real, Pixel>(&region.fill, 1, 1, 0, &fill);
  for (const int outside : absl::MakeSpan(taps.listed_pixels, taps.listed_count)) {
    std::fill_n(output(SlotPixel(region, first + outside)), region.channels, fill);
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

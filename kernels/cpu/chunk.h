// What the stages of the CPU kernels hand to each other: a chunk of neighbouring output pixels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/types/span.h"
#include "gridsnip/kernels/pixel_types.h"
#include "gridsnip/kernels/region.h"
#include "gridsnip/kernels/taps.h"
#include "hwy/base.h"

namespace gridsnip::cpu {

using Pixels = PixelTypes<hwy::float16_t, hwy::bfloat16_t>;

inline constexpr int kChunkPixels = 512;
inline constexpr int kMaxLanes = 16;
inline constexpr int kLineBytes = 64;
// Up to this many, interleaved channels are blended together.
inline constexpr int kFewChannels = 4;

inline int WholeVectors(int count) { return DivideUp(count, kMaxLanes) * kMaxLanes; }

// The number of pixels of the crop itself that come before pixel number `pixel` of its slot.
template <typename Real>
int CropPixelsBefore(const Region<Real>& region, int pixel) {
  const int row = pixel / region.slot.width;
  if (row >= region.height) return region.height * region.width;
  return row * region.width + std::min(pixel % region.slot.width, region.width);
}

// The number within the slot of pixel number `pixel` of the crop.
template <typename Real>
int SlotPixel(const Region<Real>& region, int pixel) {
  if (region.width == region.slot.width) return pixel;
  return pixel / region.width * region.slot.width + pixel % region.width;
}

// Calls `visit(done, pixel, run)` for each unbroken run of the slot among `count` pixels of the
// crop, from number `first` on: `run` pixels from number `pixel` of the slot, after `done` others.
template <typename Real, typename Visit>
GRIDSNIP_SHARED void ForEachRun(const Region<Real>& region, int first, int count, Visit visit) {
  const bool unbroken = region.width == region.slot.width;
  for (int done = 0, run = 0; done < count; done += run) {
    run = unbroken ? count : std::min(count - done, region.width - (first + done) % region.width);
    visit(done, SlotPixel(region, first + done), run);
  }
}

// The taps of one sample that lie in the source, and what the others add.
template <typename Real, Filter kFilter>
struct TapList {
  static constexpr int kMost = TapCount(kFilter) * TapCount(kFilter);

  GRIDSNIP_SHARED void Set(const point::Taps<Real, kFilter>& taps, const Strides& strides,
                           Real fill) {
    int listed = 0;
    Real others = 0;
    const auto add = [&](int i, int j, int64_t offset, bool inside) {
      const Real weight = taps.y.weight[i] * taps.x.weight[j];
      offsets[listed] = offset;
      weights[listed] = weight;
      listed += inside;
      if (!inside) others += weight * fill;
    };
    bool whole = kMost > 4;
    for (int i = 0; i < TapCount(kFilter); ++i) whole &= taps.x.inside[i] & taps.y.inside[i];
    if (whole) {
      // The compiler then knows the place of each of these many taps.
      point::ForEachTap(taps, strides.row, strides.pixel,
                        [&](int i, int j, int64_t offset, bool) { add(i, j, offset, true); });
    } else {
      point::ForEachTap(taps, strides.row, strides.pixel, add);
    }
    count = listed;
    filled = others;
  }

  int64_t offsets[kMost];
  Real weights[kMost];
  Real filled;
  int count;
};

template <typename Real>
struct Coordinates {
  int count;
  alignas(64) Real x[kChunkPixels + kMaxLanes];
  alignas(64) Real y[kChunkPixels + kMaxLanes];
};

// How many bytes vector code reads to get `elements` neighbouring ones: whole pairs of lanes.
template <typename Pixel>
constexpr int RunBytes(int elements) {
  constexpr int kPair = 2 * sizeof(RealFor<Pixel>);
  return (elements * sizeof(Pixel) + kPair - 1) / kPair * kPair;
}

// Byte distances in a source whose regular pixels are read as rows of bytes.
struct ByteRows {
  int32_t row;
  int32_t pixel;
  // The last offset from which whole runs can be read without leaving the source.
  int32_t last_start;
};

// In elements, within one channel.
inline int64_t LastPixelOffset(const SourceEntry& source) {
  return int64_t{source.height - 1} * source.row_stride +
         int64_t{source.width - 1} * source.pixel_stride;
}

// Set for planes, and for pixels of up to four channels.
template <typename Pixel, Filter kFilter>
GRIDSNIP_SHARED std::optional<ByteRows> ByteRowsOf(const SourceEntry& source, int channels) {
  constexpr int kTaps = TapCount(kFilter);
  constexpr int64_t kSize = sizeof(Pixel);
  const int step = source.pixel_stride;
  const bool packed = channels <= step && step <= kFewChannels && source.channel_stride == 1;
  if (step != 1 && !packed) return std::nullopt;
  const int64_t row = source.row_stride * kSize;
  const int64_t pixel = step * kSize;
  const int64_t span = (LastPixelOffset(source) + (packed ? channels : 1)) * kSize;
  const int64_t last_start = span - (kTaps - 1) * row - RunBytes<Pixel>(kTaps * step);
  if (last_start < 0 || std::max(span, row) > std::numeric_limits<int32_t>::max()) {
    return std::nullopt;
  }
  return ByteRows{static_cast<int32_t>(row), static_cast<int32_t>(pixel),
                  static_cast<int32_t>(last_start)};
}

template <typename Pixel>
const Pixel* PlaneOf(const SourceEntry& source, int channel) {
  return static_cast<const Pixel*>(source.pixels) + int64_t{channel} * source.channel_stride;
}

// The cache lines of one plane that a chunk reads, as byte offsets.
struct Footprint {
  // Each vector of the chunk takes this many.
  int per_vector = 0;
  int32_t lines[3 * kChunkPixels];
};

// Memory that is needed soon. Asking for a little with each vector hides the wait behind the
// arithmetic, where asking for all of it at once would stall.
struct Lookahead {
  const std::byte* source = nullptr;
  // When null, the lines are those at the chunk's own offsets.
  const Footprint* footprint = nullptr;
  // One stream for each channel, which advances by `output_step` bytes with each pixel.
  const std::byte* outputs[kFewChannels] = {};
  int output_step = 0;
};

// A pixel is regular when its taps are a whole square of the source, which vector code reads as
// rows of bytes. The rest are listed.
template <typename Real, Filter kFilter>
struct ChunkTaps {
  // Writes regular pixel number `i`, whose offset counts elements, as list number `i`.
  GRIDSNIP_SHARED void ListSquare(int i, const SourceEntry& source) {
    constexpr int kTaps = TapCount(kFilter);
    TapList<Real, kFilter>& list = lists[i];
    for (int y = 0; y < kTaps; ++y) {
      for (int x = 0; x < kTaps; ++x) {
        list.offsets[y * kTaps + x] =
            byte_offsets[i] + y * source.row_stride + x * source.pixel_stride;
        list.weights[y * kTaps + x] = kTaps == 1 ? 1 : weights_y[y][i] * weights_x[x][i];
      }
    }
    list.filled = 0;
    list.count = kTaps * kTaps;
  }

  int count;
  alignas(64) int32_t byte_offsets[kChunkPixels + kMaxLanes];
  alignas(64) Real weights_x[TapCount(kFilter)][kChunkPixels + kMaxLanes];
  alignas(64) Real weights_y[TapCount(kFilter)][kChunkPixels + kMaxLanes];
  int listed_count = 0;
  int32_t listed_pixels[kChunkPixels + kMaxLanes];
  TapList<Real, kFilter> lists[kChunkPixels];
};

// The values of some channels of a chunk. One of the two pitches is 1.
template <typename Real>
struct Block {
  Real* values;
  int pixel_pitch;
  int channel_pitch;
  int first_channel;
  int channels;
};

inline constexpr int kShareChannels = 32;

// Some channels of one source's gradient, and the regions that add to them.
struct SourceShare {
  const Job* job;
  int32_t source;
  absl::Span<const int32_t> regions;
  int32_t first_channel;
  int32_t channels;
};

}  // namespace gridsnip::cpu

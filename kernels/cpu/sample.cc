#include "gridsnip/kernels/cpu/sample.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/targets.h"
#include "gridsnip/kernels/launch_tables.h"
#include "hwy/aligned_allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gridsnip/kernels/cpu/sample.cc"
#include "hwy/foreach_target.h"

#include "gridsnip/kernels/cpu/gather-inl.h"
#include "gridsnip/kernels/cpu/locate-inl.h"
#include "gridsnip/kernels/cpu/store-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {
namespace {

// About what stays in the first-level cache.
constexpr int kBlockValues = 8192;

// Set when the source suits `BlendSquares`: planes, or pixels of up to four channels.
template <typename Pixel, Filter kFilter>
std::optional<ByteRows> ByteRowsOf(const SourceEntry& source, int channels) {
  const int step = source.pixel_stride;
  const bool packed = (step == 3 || step == 4) && channels <= step && source.channel_stride == 1;
  if (std::is_same_v<Pixel, double> || (step != 1 && !packed)) return std::nullopt;
  const int64_t row = int64_t{source.row_stride} * sizeof(Pixel);
  const int pixel = step * sizeof(Pixel);
  const int64_t span = (source.height - 1) * row + (source.width - 1) * pixel +
                       (packed ? channels : 1) * sizeof(Pixel);
  const int64_t last_start = span - (TapCount(kFilter) - 1) * row - 8 * LoadsPerRow(kFilter, pixel);
  if (last_start < 0 || std::max(span, row) > std::numeric_limits<int32_t>::max())
    return std::nullopt;
  return ByteRows{static_cast<int32_t>(row), pixel, static_cast<int32_t>(last_start)};
}

// Samples tiles, a chunk at a time. One thread's.
template <typename Pixel, Filter kFilter>
class TileSampler {
  using Real = RealFor<Pixel>;

 public:
  void Run(const Region<Real>& region, const TileRange& tile) {
    const int channels = tile.end_channel - tile.first_channel;
    byte_rows_ = ByteRowsOf<Pixel, kFilter>(region.source, region.channels);
    across_channels_ = !byte_rows_ && region.source.channel_stride == 1 && channels > 4;
    const int chunk =
        std::min(kChunkPixels, across_channels_ ? DivideUp(kBlockValues, channels)
                                                : WholeVectors(DivideUp(kBlockValues, channels)));
    // A pixel of four channels is blended whole even when the source is a view of fewer.
    const int64_t size =
        WholeVectors(std::max(chunk * std::max(channels, 4), kChunkPixels)) + 4 * kMaxLanes;
    if (size > capacity_) {
      scratch_ = hwy::AllocateAligned<Real>(3 * size);
      capacity_ = size;
    }
    Real* const sums = scratch_.get();
    Real* const sample = sums + size;
    const Writer<Real> writer(region, sample + size);

    const int end = CropPixelsBefore(region, tile.end_cell);
    for (int first = CropPixelsBefore(region, tile.first_cell); first < end; first += chunk) {
      const int count = std::min(chunk, end - first);
      Block<Real> block = {sums, across_channels_ ? channels : 1,
                           across_channels_ ? 1 : WholeVectors(count), tile.first_channel,
                           channels};
      for (int i = 0; i < region.samples_y * region.samples_x; ++i) {
        Locate(region, first, count, i / region.samples_x, i % region.samples_x, coordinates_);
        block.values = i == 0 ? sums : sample;
        Blend(region, block, i == 0);
        if (i > 0)
          Accumulate(sample, channels * (across_channels_ ? count : block.channel_pitch), sums);
      }
      block.values = sums;
      writer.WriteCrop(block, first, count);
    }
    writer.WritePad(tile);
  }

 private:
  static void Accumulate(const Real* HWY_RESTRICT values, int count, Real* HWY_RESTRICT sums) {
    const Lanes<Real> d;
    for (int i = 0; i < count; i += kLanes<Real>) {
      hn::Store(hn::Add(hn::Load(d, sums + i), hn::Load(d, values + i)), d, sums + i);
    }
  }

  void Blend(const Region<Real>& region, const Block<Real>& block, bool prefetch) {
    if (!byte_rows_) {
      ListAllTaps(region, coordinates_, taps_);
    } else if constexpr (std::is_same_v<Real, float>) {
      FindTaps(region, coordinates_, *byte_rows_, taps_);
      BlendRegular(region, block, prefetch);
    }
    if (across_channels_) {
      BlendAcrossChannels<Pixel>(region.source, taps_, block);
    } else if (taps_.listed_count > 0) {
      BlendListed<Pixel>(region.source, taps_, block);
    }
  }

  void BlendRegular(const Region<float>& region, const Block<float>& block, bool prefetch) {
    const SourceEntry& source = region.source;
    const int row_bytes = byte_rows_->row;
    const int count = coordinates_.count;
    if (taps_.listed_count == count) return;
    const auto plane = [&](int channel) {
      return static_cast<const std::byte*>(source.pixels) +
             int64_t{block.first_channel + channel} * source.channel_stride * sizeof(Pixel);
    };
    if (source.pixel_stride != 1) {
      const auto blend = source.pixel_stride == 3 ? BlendSquares<Pixel, kFilter, 3>
                                                  : BlendSquares<Pixel, kFilter, 4>;
      blend(plane(0), row_bytes, taps_, count, block.values, block.channel_pitch);
      return;
    }
    constexpr int kAhead = 2;
    const Footprint footprint = prefetch && block.channels > 2 * kAhead
                                    ? FindFootprint(region, coordinates_, *byte_rows_)
                                    : Footprint();
    for (int channel = -kAhead; channel < block.channels; ++channel) {
      if (channel + kAhead < block.channels)
        Prefetch(plane(channel + kAhead), row_bytes, footprint);
      if (channel < 0) continue;
      BlendSquares<Pixel, kFilter, 1>(plane(channel), row_bytes, taps_, count,
                                      block.values + channel * block.channel_pitch, 0);
    }
  }

  std::optional<ByteRows> byte_rows_;
  bool across_channels_ = false;
  Coordinates<Real> coordinates_;
  ChunkTaps<Real, kFilter> taps_;
  hwy::AlignedFreeUniquePtr<Real[]> scratch_;
  int64_t capacity_ = 0;
};

template <typename Pixel, Filter kFilter>
void SampleTilesOf(const LaunchTables& tables, int64_t begin, int64_t end) {
  TileSampler<Pixel, kFilter> sampler;
  for (int64_t index = begin; index < end; ++index) {
    const Tile tile = TileAt(tables.bytes().data(), tables.tiles(), index);
    const Job& job = tables.job(tile.job);
    const auto region = ResolveRegion<RealFor<Pixel>>(tables.bytes().data(), job, tile.region);
    sampler.Run(region, RangeOf(job, region.slot, tile.part));
  }
}

void SampleTiles(KernelKey key, const LaunchTables& tables, int64_t begin, int64_t end) {
  const auto run = Pixels::Any(key.source_type, [&]<typename Pixel>() {
    return VisitFilter(key.filter, []<Filter kFilter>() { return &SampleTilesOf<Pixel, kFilter>; });
  });
  run(tables, begin, end);
}

int64_t Target() { return HWY_TARGET; }

}  // namespace
}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridsnip::cpu {
namespace {

HWY_EXPORT(SampleTiles);
HWY_EXPORT(Target);

Tiling TilingOf(const JobSettings& job) {
  constexpr int kPlanesPerTile = 32;
  constexpr int kSamplesPerTile = 1 << 15;
  // An interleaved output is written in whole pixels.
  const int channels = job.output_layout == Layout::kChannelsFirst
                           ? DivideUp(job.channels, DivideUp(job.channels, kPlanesPerTile))
                           : job.channels;
  const int cells = kSamplesPerTile / channels / std::max(job.samples * job.samples, 1);
  return {.cells = std::max(cells / kChunkPixels, 1) * kChunkPixels, .channels = channels};
}

}  // namespace

void Sample(absl::Span<const SampleTask> tasks, ParallelFor parallel_for) {
  LaunchTables tables(tasks.size());
  for (const SampleTask& task : tasks) {
    if (task.plan->output_bytes > 0) tables.Add(task, TilingOf(task.plan->settings));
  }
  tables.ListTiles();
  if (tables.tile_count() == 0) return;
  parallel_for(tables.tile_count(), [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(SampleTiles)(tasks[0].plan->key, tables, begin, end);
  });
}

std::string_view SimdTarget() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(Target)()); }

}  // namespace gridsnip::cpu
#endif

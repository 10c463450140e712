#include "gridsnip/kernels/cpu/sample.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/region_order.h"
#include "gridsnip/kernels/cpu/targets.h"
#include "gridsnip/kernels/launch_tables.h"
#include "hwy/aligned_allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gridsnip/kernels/cpu/sample.cc"
#include "hwy/foreach_target.h"

#include "gridsnip/kernels/cpu/copy-inl.h"
#include "gridsnip/kernels/cpu/gather-inl.h"
#include "gridsnip/kernels/cpu/stack-inl.h"
#include "gridsnip/kernels/cpu/store-inl.h"
#include "gridsnip/kernels/cpu/taps-inl.h"
#include "gridsnip/kernels/cpu/upright-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {
namespace {

// About what stays in the first-level cache.
constexpr int kBlockValues = 8192;
// From this size, a crop of many planes gains more from a footprint of its own than from a stack.
constexpr int kFootprintPixels = 32;

int ChunkPixels(int channels, bool across) {
  if (across) return std::min(DivideUp(2 * kBlockValues, channels), kChunkPixels);
  // Starting a plane for fewer pixels costs more than the second-level cache does.
  const int least = std::min(64, 8 * kBlockValues / channels);
  return std::clamp(DivideUp(kBlockValues, channels), least, kChunkPixels);
}

// Samples tiles, a chunk at a time. One thread's.
template <typename Pixel, Filter kFilter>
class TileSampler {
  using Real = RealFor<Pixel>;

 public:
  TileSampler(const LaunchTables& tables, int64_t begin, int64_t end)
      : stack_(tables, begin, end) {}

  void Run() {
    while (stack_.Next()) {
      if (!Copy(stack_.region(), stack_.range())) Blend(stack_.region(), stack_.range());
    }
  }

 private:
  // Does nothing and gives up unless whole pixels can be copied.
  bool Copy(const Region<Real>& region, const TileRange& tile) {
    if constexpr (kFilter == Filter::kNearest) {
      byte_rows_ = RowsToCopy<Pixel>(region);
      if (!byte_rows_) return false;
      chunk_ = kChunkPixels;
      stack_.Grow(chunk_);
      ForEachChunk(region, tile, [&](int first, int count) HWY_ATTR {
        FindAllTaps(region, first, count, 0, 1, false);
        CopyPixels<Pixel>(region, taps_, first);
      });
      alignas(64) Real staging[kChunkPixels];
      Writer<Real>(region, staging).WritePad(tile);
      return true;
    }
    return false;
  }

  void Blend(const Region<Real>& region, const TileRange& tile) {
    const int channels = tile.end_channel - tile.first_channel;
    byte_rows_ = ByteRowsOf<Pixel, kFilter>(region.source, region.channels);
    const bool interleaved =
        !byte_rows_ && region.source.channel_stride == 1 && region.channels > kFewChannels;
    const bool stacks = interleaved || region.channels <= kFewChannels ||
                        region.height * region.width < kFootprintPixels;
    // Not for one that may be stacked, or its bits would depend on the crop before it.
    const bool upright = !stacks && upright_.Aim(region);
    // Whether the sums are interleaved.
    const bool across = upright || interleaved;
    const int pitch = across || channels > kFewChannels ? WholeVectors(channels) : kFewChannels;
    // Rows of pixels are blended, summed and transposed in whole vectors, from any start.
    const bool has_rows = !across || region.output_pixel_stride == 1;
    chunk_ = ChunkPixels(channels, across);
    if (has_rows) chunk_ = WholeVectors(chunk_);
    Reserve(int64_t{pitch} * (chunk_ + (has_rows ? kMaxLanes : 0)));
    // A stack of interleaved pixels may be copied twice, and should stay in the cache throughout.
    if (stacks) stack_.Grow(interleaved ? chunk_ / 4 : chunk_);
    const Writer<Real> writer(region, spare_);

    if (byte_rows_) drift_ = DriftOf(region, *byte_rows_);
    ForEachChunk(region, tile, [&](int first, int count) HWY_ATTR {
      const Block<Real> sums = {scratch_.get(), across ? pitch : 1,
                                across ? 1 : WholeVectors(count), tile.first_channel, channels};
      if (upright) {
        upright_.Blend(region, first, count, sums);
      } else if (interleaved) {
        SumAcrossChannels(region, first, count, sums);
      } else {
        SumAcrossPixels(region, first, count, sums);
      }
      writer.WriteCrop(sums, first, count);
    });
    writer.WritePad(tile);
  }

  // Makes room for two blocks of this many values, or of a chunk if that is more.
  void Reserve(int64_t values) {
    const int64_t size = std::max<int64_t>(values, kChunkPixels);
    if (size > capacity_) {
      scratch_ = hwy::AllocateAligned<Real>(2 * size);
      capacity_ = size;
    }
    spare_ = scratch_.get() + size;
  }

  template <class Visit>
  HWY_INLINE void ForEachChunk(const Region<Real>& region, const TileRange& tile, Visit visit) {
    const int end = CropPixelsBefore(region, tile.end_cell);
    for (int first = CropPixelsBefore(region, tile.first_cell); first < end; first += chunk_) {
      visit(first, std::min(chunk_, end - first));
    }
  }

  void SumAcrossChannels(const Region<Real>& region, int first, int count,
                         const Block<Real>& sums) {
    const int samples = region.samples_y * region.samples_x;
    const BlockPrefetcher<Real> prefetcher(region, sums, SlotPixel(region, first), count);
    for (int done = 0, runs = 0; done < samples; done += runs) {
      runs = std::min(samples - done, kChunkPixels / count);
      FindAllTaps(region, first, count, done, runs, false);
      BlendAcrossChannels<Pixel>(region.source, taps_, count, done == 0, sums, prefetcher);
    }
  }

  // A small crop fills the chunk with several samples of each pixel.
  void SumAcrossPixels(const Region<Real>& region, int first, int count, const Block<Real>& sums) {
    const int samples = region.samples_y * region.samples_x;
    for (int done = 0, runs = 0; done < samples; done += runs) {
      runs = std::min(samples - done, chunk_ / count);
      Block<Real> block = sums;
      if (samples > 1) {
        block.values = spare_;
        block.channel_pitch = WholeVectors(runs * count);
      }
      FindAllTaps(region, first, count, done, runs, sums.channels > kFewChannels);
      if (taps_.listed_count < taps_.count) BlendRegular(region, first, count, block);
      if (taps_.listed_count > 0) BlendListed<Pixel>(region.source, taps_, block);
      if (samples > 1) AddSamples(block, runs, count, done == 0, sums);
    }
  }

  void FindAllTaps(const Region<Real>& region, int first, int count, int first_sample, int samples,
                   bool with_footprint) {
    // Both ways give the same taps. A chunk that met an edge is often followed by another.
    const bool inner = taps_.listed_count == 0 && region.coordinates == nullptr && samples == 1 &&
                       stack_.crops() == 1 && !IsNarrow(region);
    if (inner && byte_rows_ && !with_footprint &&
        FindInnerTaps(region, first, count, first_sample, *byte_rows_, taps_)) {
      return;
    }
    stack_.Locate(first, count, first_sample, samples, coordinates_);
    if (!byte_rows_) return ListAllTaps(region, coordinates_, taps_);
    FindTaps(region, coordinates_, *byte_rows_, taps_);
    if (with_footprint) FindFootprint(region, coordinates_, *byte_rows_, footprint_);
  }

  void BlendRegular(const Region<Real>& region, int first, int count, const Block<Real>& block) {
    const SourceEntry& source = region.source;
    const int pixel = SlotPixel(region, first);
    const auto plane = [&](int channel) {
      return PlaneOf<Pixel>(source, block.first_channel + std::min(channel, block.channels - 1));
    };
    const auto bytes = [](const Pixel* at) { return reinterpret_cast<const std::byte*>(at); };
    const bool few = block.channels <= kFewChannels;
    Lookahead ahead = {.footprint = few ? nullptr : &footprint_};
    if (source.pixel_stride != 1) {
      ahead.source = bytes(plane(0)) + drift_;
      AimAtOutput<kFewChannels>(region, block.first_channel, block.channels, pixel, count, ahead);
      const auto blend = source.pixel_stride == 2   ? BlendSquares<2, Pixel, Real, kFilter>
                         : source.pixel_stride == 3 ? BlendSquares<3, Pixel, Real, kFilter>
                                                    : BlendSquares<4, Pixel, Real, kFilter>;
      return blend(plane(0), byte_rows_->row, taps_, ahead, block.values, block.channel_pitch);
    }
    for (int channel = 0; channel < block.channels; ++channel) {
      ahead.source = few ? bytes(plane(channel)) + drift_ : bytes(plane(channel + kPlanesAhead));
      AimAtOutput<1>(region, block.first_channel + channel, 1, pixel, count, ahead);
      BlendSquares<1>(plane(channel), byte_rows_->row, taps_, ahead,
                      block.values + channel * block.channel_pitch, 0);
    }
  }

  Stack<Real> stack_;
  std::optional<ByteRows> byte_rows_;
  int chunk_ = 0;
  int64_t drift_ = 0;
  Coordinates<Real> coordinates_;
  ChunkTaps<Real, kFilter> taps_;
  Footprint footprint_;
  UprightBlender<Pixel, kFilter> upright_;
  hwy::AlignedFreeUniquePtr<Real[]> scratch_;
  // Holds samples until they are summed, and then serves the writer.
  Real* spare_ = nullptr;
  int64_t capacity_ = 0;
};

template <typename Pixel, Filter kFilter>
void SampleTilesOf(const LaunchTables& tables, int64_t begin, int64_t end) {
  TileSampler<Pixel, kFilter>(tables, begin, end).Run();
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

Tiling TilingOf(const SamplePlan& plan) {
  const JobSettings& job = plan.settings;
  // Sources are read best a few planes at a time, or in long runs of interleaved channels.
  const int most_channels = plan.sources[0].layout == Layout::kChannelsFirst ? 32 : 256;
  constexpr int kSamplesPerTile = 1 << 15;
  // An interleaved output is written in whole pixels.
  const int channels = job.output_layout == Layout::kChannelsFirst
                           ? DivideUp(job.channels, DivideUp(job.channels, most_channels))
                           : job.channels;
  const int cells = kSamplesPerTile / channels / std::max(job.samples * job.samples, 1);
  return {.cells = std::max(cells / kChunkPixels, 1) * kChunkPixels, .channels = channels};
}

// Some tens of microseconds of work are done sooner than other threads can be woken.
bool IsWorthSharing(absl::Span<const SampleTask> tasks) {
  constexpr double kLeastSamples = 1 << 16;
  double samples = 0;
  for (const SampleTask& task : tasks) {
    const JobSettings& job = task.plan->settings;
    if (job.samples == kAutoSamples) return true;
    const int64_t values = task.plan->output_bytes / ElementSize(job.output_type);
    samples += static_cast<double>(values) * job.samples * job.samples;
  }
  return samples > kLeastSamples;
}

}  // namespace

void Sample(absl::Span<const SampleTask> tasks, ParallelFor parallel_for) {
  LaunchTables tables(tasks.size());
  std::vector<std::vector<int32_t>> orders;
  for (const SampleTask& task : tasks) {
    if (task.plan->output_bytes == 0) continue;
    tables.Add(task, TilingOf(*task.plan));
    orders.push_back(NeighboursTogether(tables, orders.size(), task.plan->key.source_type));
  }
  tables.ListTiles(orders);
  if (tables.tile_count() == 0) return;
  const auto run = [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(SampleTiles)(tasks[0].plan->key, tables, begin, end);
  };
  if (!IsWorthSharing(tasks)) return run(0, tables.tile_count());
  parallel_for(tables.tile_count(), run);
}

std::string_view SimdTarget() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(Target)()); }

}  // namespace gridsnip::cpu
#endif

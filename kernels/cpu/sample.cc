#include "gridsnip/kernels/cpu/sample.h"

#include <algorithm>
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

// Samples tiles, a chunk at a time. One thread's.
template <typename Pixel, Filter kFilter>
class TileSampler {
  using Real = RealFor<Pixel>;

 public:
  void Run(const Region<Real>& region, const TileRange& tile) {
    const int channels = tile.end_channel - tile.first_channel;
    byte_rows_ = ByteRowsOf<Pixel, kFilter>(region.source, region.channels);
    const bool across =
        !byte_rows_ && region.source.channel_stride == 1 && region.channels > kFewChannels;
    const int pitch = across ? WholeVectors(channels) : std::max(channels, kFewChannels);
    // Rows of pixels are blended, summed and transposed in whole vectors, from any start.
    const bool has_rows = !across || region.output_pixel_stride == 1;
    chunk_ = std::min(kChunkPixels, DivideUp(across ? 2 * kBlockValues : kBlockValues, channels));
    if (has_rows) chunk_ = WholeVectors(chunk_);
    const int64_t size =
        std::max<int64_t>(int64_t{pitch} * (chunk_ + (has_rows ? kMaxLanes : 0)), kChunkPixels);
    if (size > capacity_) {
      scratch_ = hwy::AllocateAligned<Real>(2 * size);
      capacity_ = size;
    }
    spare_ = scratch_.get() + size;
    const Writer<Real> writer(region, spare_);

    const int begin = CropPixelsBefore(region, tile.first_cell);
    const int end = CropPixelsBefore(region, tile.end_cell);
    if (byte_rows_ && begin < end) drift_ = DriftOf(region, *byte_rows_);
    for (int first = begin; first < end; first += chunk_) {
      const int count = std::min(chunk_, end - first);
      const Block<Real> sums = {scratch_.get(), across ? pitch : 1,
                                across ? 1 : WholeVectors(count), tile.first_channel, channels};
      if (across) {
        SumAcrossChannels(region, writer, first, count, sums);
      } else {
        SumAcrossPixels(region, first, count, sums);
      }
      writer.WriteCrop(sums, first, count);
    }
    writer.WritePad(tile);
  }

 private:
  void SumAcrossChannels(const Region<Real>& region, const Writer<Real>& writer, int first,
                         int count, const Block<Real>& sums) {
    const int samples = region.samples_y * region.samples_x;
    for (int done = 0, runs = 0; done < samples; done += runs) {
      runs = std::min(samples - done, kChunkPixels / count);
      Locate(region, first, count, done, runs, coordinates_);
      ListAllTaps(region, coordinates_, taps_);
      BlendAcrossChannels<Pixel>(region.source, taps_, count, done == 0, sums,
                                 [&, pixel = SlotPixel(region, first)](int i)
                                     HWY_ATTR { writer.Prefetch(sums, pixel, count, i); });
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
      FindAllTaps(region, first, count, done, runs, sums.channels);
      if (taps_.listed_count < taps_.count) BlendRegular(region, first, count, block);
      if (taps_.listed_count > 0) BlendListed<Pixel>(region.source, taps_, block);
      if (samples > 1) AddSamples(block, runs, count, done == 0, sums);
    }
  }

  void FindAllTaps(const Region<Real>& region, int first, int count, int first_sample, int samples,
                   int channels) {
    if (byte_rows_ && channels <= kFewChannels && region.coordinates == nullptr && samples == 1 &&
        !IsNarrow(region) &&
        FindInnerTaps(region, first, count, first_sample, *byte_rows_, taps_)) {
      return;
    }
    Locate(region, first, count, first_sample, samples, coordinates_);
    if (!byte_rows_) return ListAllTaps(region, coordinates_, taps_);
    FindTaps(region, coordinates_, *byte_rows_, taps_);
    if (channels > kFewChannels) FindFootprint(region, coordinates_, *byte_rows_, footprint_);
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

  std::optional<ByteRows> byte_rows_;
  int chunk_ = 0;
  int64_t drift_ = 0;
  Coordinates<Real> coordinates_;
  ChunkTaps<Real, kFilter> taps_;
  Footprint footprint_;
  hwy::AlignedFreeUniquePtr<Real[]> scratch_;
  // Holds samples until they are summed, and then serves the writer.
  Real* spare_ = nullptr;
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
  for (const SampleTask& task : tasks) {
    if (task.plan->output_bytes > 0) tables.Add(task, TilingOf(*task.plan));
  }
  tables.ListTiles();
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

// Takes a thread's tiles in turn. Small crops of one source are stacked into one tall region, which
// fills a chunk and so shares the cost of starting each stage.

#if defined(GRIDSNIP_CPU_STACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_STACK_INL_H_
#undef GRIDSNIP_CPU_STACK_INL_H_
#else
#define GRIDSNIP_CPU_STACK_INL_H_
#endif

#include <algorithm>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/locate-inl.h"
#include "gridsnip/kernels/launch_tables.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

template <typename Real>
class Stack {
 public:
  Stack(const LaunchTables& tables, int64_t begin, int64_t end)
      : tables_(tables), bytes_(tables.bytes().data()), next_(begin), end_(end) {}

  // Starts anew with the next tile, if there is one.
  HWY_NOINLINE bool Next() {
    if (next_ == end_) return false;
    tile_ = TileAt(bytes_, tables_.tiles(), next_++);
    const Job& job = tables_.job(tile_.job);
    ResolveSource(bytes_, job, tile_.region, region_);
    ResolveOutput(bytes_, job, tile_.region, region_);
    ResolveMapping(bytes_, job, tile_.region, region_);
    range_ = RangeOf(job, region_.slot, tile_.part);
    crops_ = 1;
    return true;
  }

  // Adds the crops that follow, while only their mappings differ and one chunk holds them all.
  HWY_NOINLINE void Grow(int chunk) {
    const int pixels = region_.height * region_.width;
    const int64_t samples = int64_t{pixels} * region_.samples_x * region_.samples_y;
    if (samples > kMostSamples || pixels != region_.slot.height * region_.slot.width) return;
    const Job& job = tables_.job(tile_.job);
    const int source = SourceIndexOf(bytes_, job, tile_.region);
    const int most =
        std::min({chunk / pixels, kChunkPixels / static_cast<int>(samples), kMostCrops});
    mappings_[0] = region_.mapping;
    for (; crops_ < most && next_ < end_; ++crops_, ++next_) {
      const Tile tile = TileAt(bytes_, tables_.tiles(), next_);
      if (tile.job != tile_.job || tile.region != tile_.region + crops_) break;
      const Placement crop = PlacementOf(bytes_, job, tile.region);
      if (tile.part != tile_.part || crop.height != region_.height || crop.width != region_.width ||
          SourceIndexOf(bytes_, job, tile.region) != source) {
        break;
      }
      // Grids lie back to back as it is.
      if (region_.coordinates != nullptr) continue;
      Region<Real> other;
      ResolveMapping(bytes_, job, tile.region, other);
      if (other.samples_x != region_.samples_x || other.samples_y != region_.samples_y) break;
      mappings_[crops_] = other.mapping;
    }
    if (crops_ == 1) return;
    region_.mapping = {.x = {.per_s = 1}, .y = {.per_t = 1}, .w = {.constant = 1}};
    region_.slot.height = region_.height *= crops_;
    range_.end_cell *= crops_;
  }

  // As the function of that name. Several crops are located all at once.
  HWY_NOINLINE void Locate(int first, int count, int first_sample, int samples,
                           Coordinates<Real>& HWY_RESTRICT found) const {
    if (crops_ == 1 || region_.coordinates != nullptr) {
      return HWY_NAMESPACE::Locate(region_, first, count, first_sample, samples, found);
    }
    const Lanes<Real> d;
    const int pixels = count / crops_;
    Coordinates<Real> in_crop;
    HWY_NAMESPACE::Locate(region_, 0, pixels, first_sample, samples, in_crop);
    // The lanes past the end of a crop are overwritten by the next.
    for (int start = 0, done = 0; start < in_crop.count; start += pixels) {
      for (int crop = 0; crop < crops_; ++crop, done += pixels) {
        for (int i = 0; i < pixels; i += kLanes<Real>) {
          Vector<Real> x;
          Vector<Real> y;
          MapPoint(d, mappings_[crop], hn::LoadU(d, in_crop.x + start + i),
                   hn::LoadU(d, in_crop.y + start + i), x, y);
          hn::StoreU(x, d, found.x + done + i);
          hn::StoreU(y, d, found.y + done + i);
        }
      }
    }
    EndCoordinates(samples * count, found);
  }

  // With several crops, its mapping is the identity and its output strides are those of one crop.
  [[nodiscard]] const Region<Real>& region() const { return region_; }
  [[nodiscard]] const TileRange& range() const { return range_; }
  [[nodiscard]] int crops() const { return crops_; }

 private:
  // Of a crop that is worth stacking.
  static constexpr int kMostSamples = kChunkPixels / 4;
  static constexpr int kMostCrops = 128;

  const LaunchTables& tables_;
  const std::byte* bytes_;
  int64_t next_;
  int64_t end_;
  Tile tile_;
  Region<Real> region_ = {};
  TileRange range_ = {};
  int crops_ = 0;
  Mapping<Real> mappings_[kMostCrops];
};

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

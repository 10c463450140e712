// The flat records that the host writes and the kernels of both devices read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gridsnip/core/element_type.h"
#include "gridsnip/core/sample_options.h"
#include "gridsnip/core/strides.h"

namespace gridsnip {

inline constexpr int kMaxSamplesEachWay = 256;

// The longest side of a source or a crop. Up to here, float32 tells every pixel centre apart.
inline constexpr int64_t kMaxSide = int64_t{1} << 23;
inline constexpr int64_t kMaxCropPixels = int64_t{1} << 30;
inline constexpr int64_t kMaxChannels = int64_t{1} << 18;

enum class BoxRule : uint8_t {
  kPlain,
  // torchvision's, whose rows are [index, x1, y1, x2, y2]. Under automatic sampling an empty or
  // inverted box takes no samples and gives zeros.
  kRoiAligned,
  // The same with `aligned=False`: extents are at least 1, and the box moves by half a pixel.
  kRoiUnaligned,
};

struct Placement {
  int32_t height = 0;
  int32_t width = 0;
  int64_t offset = 0;
};

// What becomes of one source channel: output[destination] = value * scale + bias.
template <typename Real>
struct ChannelRule {
  Real scale = 1;
  Real bias = 0;
  int32_t destination = 0;
};

// One source index per region, as int32, int64, float32 or float64.
struct IndexView {
  const void* data = nullptr;
  int64_t stride = 1;
  ElementType type = ElementType::kInt64;
};

enum class Problem : int32_t {
  kNone,
  kBadIndex,
  kNotFinite,
  kTooLarge,
  kTooManySamples,
  kBadCounts,
  kBadRowSplit,
  kBadNeighbour,
  kBadPairCount,
  kBadPair,
  kRepeatedOutput,
  kVoxelOutside,
  kRepeatedVoxel,
};

// One word, so that threads which report at once cannot mix their reports.
struct alignas(8) Fault {
  Problem problem = Problem::kNone;
  // The region, row, tap or voxel.
  int32_t index = 0;
};

// Everything about a call that does not depend on where its memory lies.
struct JobSettings {
  double fill = 0;
  double pad = 0;
  double turn_ratio = 0;  // 0 turns nothing
  int32_t regions = 0;
  int32_t sources = 0;
  int32_t channels = 0;
  int32_t values_per_region = 0;  // of parametric regions
  // Of every region's slot in a padded output.
  int32_t height = 0;
  int32_t width = 0;
  int32_t samples = 1;
  RegionKind kind = RegionKind::kGrid;
  BoxRule box_rule = BoxRule::kPlain;
  QuadMapping quad_mapping = QuadMapping::kPerspective;
  Padding padding = Padding::kZeros;
  bool align_corners = false;
  bool packed = false;
  ElementType output_type = ElementType::kUint8;
  Layout output_layout = Layout::kChannelsLast;
};

// Has no initialisers, so that it can lie in a GPU's shared memory.
struct SourceEntry {
  const void* pixels;
  uint32_t channel_stride;
  int32_t row_stride;
  int32_t pixel_stride;
  int32_t height;
  int32_t width;
  double scale;
  // Of the source's gradient, which is dense.
  int64_t gradient_offset;
  Layout layout;
};

// How a job's regions are cut into tiles. A cell is a column of `cell_rows` output pixels.
struct Tiling {
  int32_t cell_rows = 1;
  int32_t cells = 0;
  int32_t channels = 0;
  // On a GPU, 2^lane_bits neighbouring threads share a pixel, and each takes `group` channels at a
  // time. When a tile has few pixels, `slices` such teams take turns at its channels.
  int32_t lane_bits = 0;
  int32_t group = 1;
  int32_t slices = 1;
  // In place of that, a backward pass may merge the taps that meet in one source pixel.
  bool merges_taps = false;
};

struct GradientTargets {
  void* sources = nullptr;
  // Where the sources' gradients are summed; may be `sources` itself.
  void* sums = nullptr;
  void* regions = nullptr;
  // Set when `sums` are fixed-point integers: the largest finite term, as the bits of a double.
  unsigned long long* largest_term = nullptr;
  // The base-2 logarithm of the most terms that one sum can have, rounded up.
  int32_t term_bits = 0;
};

// The position of an array within a launch's tables, which can so be copied anywhere.
template <typename T>
struct TableRef {
  int64_t offset = 0;  // 0 for none: the jobs come first

  constexpr const T* In(const std::byte* tables) const {
    const void* array = tables + offset;
    return offset == 0 ? nullptr : static_cast<const T*>(array);
  }
};

struct Job {
  JobSettings settings;
  Tiling tiling;
  TableRef<SourceEntry> sources;
  TableRef<Placement> placements;
  TableRef<void> channel_rules;  // ChannelRule of the CoordinateType
  // Values that the plan checked, or else the task's own.
  TableRef<double> planned_parameters;
  TableRef<int32_t> planned_indices;
  const void* regions = nullptr;
  IndexView indices;
  void* output = nullptr;
  Fault* fault = nullptr;
  GradientTargets gradients;
};

// A piece of work for one GPU block or one CPU thread.
struct Tile {
  int32_t job = 0;
  int32_t region = 0;
  int32_t part = 0;
};

}  // namespace gridsnip

// The flat records that the host writes and the kernels of both devices read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gridsnip/core/element_type.h"
#include "gridsnip/core/sample_options.h"

namespace gridsnip {

inline constexpr int kMaxSamplesEachWay = 256;

// The longest side of a source or a crop. Up to here, float32 tells every pixel centre apart.
inline constexpr int64_t kMaxSide = int64_t{1} << 23;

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
};

// One word, so that threads which report at once cannot mix their reports.
struct alignas(8) Fault {
  Problem problem = Problem::kNone;
  int32_t region = 0;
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

}  // namespace gridsnip

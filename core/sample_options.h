// The choices of a Sample call, shared by the kernels, the server and the clients.
// docs/sampling.md defines each one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "gridsnip/core/element_type.h"

namespace gridsnip {

enum class RegionKind : uint8_t {
  kGrid,          // [N,Ho,Wo,2]
  kPoints,        // [P,2]
  kBoxes,         // [N,4]
  kRotatedBoxes,  // [N,5]
  kQuads,         // [N,4,2]
  kMatrices,      // [N,2,3] or [N,3,3]
};
enum class Filter : uint8_t { kBilinear, kNearest, kBicubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection, kCutoff, kRoi };
enum class Layout : uint8_t { kChannelsFirst, kChannelsLast };
enum class QuadMapping : uint8_t { kPerspective, kBilinear };

constexpr std::array<std::string_view, 6> EnumNames(RegionKind) {
  return {"grid", "points", "boxes", "rotated_boxes", "quads", "matrices"};
}
constexpr std::array<std::string_view, 3> EnumNames(Filter) {
  return {"bilinear", "nearest", "bicubic"};
}
constexpr std::array<std::string_view, 5> EnumNames(Padding) {
  return {"zeros", "border", "reflection", "cutoff", "roi"};
}
constexpr std::array<std::string_view, 2> EnumNames(Layout) { return {"nchw", "nhwc"}; }
constexpr std::array<std::string_view, 2> EnumNames(QuadMapping) {
  return {"perspective", "bilinear"};
}

// Whether regions of this kind list every coordinate, rather than a few parameters.
constexpr bool ListsCoordinates(RegionKind kind) {
  return kind == RegionKind::kGrid || kind == RegionKind::kPoints;
}

// Boxes, rotated boxes and quads.
constexpr bool HasOutline(RegionKind kind) {
  return !ListsCoordinates(kind) && kind != RegionKind::kMatrices;
}

struct Size {
  int64_t height = 0;
  int64_t width = 0;
  bool operator==(const Size&) const = default;
};

// Each region at its own size. The only choice for grids and points; not one for matrices.
struct NaturalSize {};

// One height; each width follows its region's aspect ratio, squeezed to `max_width`.
struct FixedHeight {
  int64_t height = 0;
  std::optional<int64_t> max_width;
};

// The vector gives one size per region.
using OutputSize = std::variant<NaturalSize, Size, FixedHeight, std::vector<Size>>;

// As `SampleOptions::samples`: enough samples to cover every source pixel.
inline constexpr int kAutoSamples = 0;

struct SampleOptions {
  Filter filter = Filter::kBilinear;
  // Unset: zeros for grids, points and matrices, border for the rest.
  std::optional<Padding> padding;
  bool align_corners = false;
  // Samples averaged per output pixel, each way.
  int samples = 1;
  QuadMapping quad_mapping = QuadMapping::kPerspective;
  // Regions at least this many times as high as wide get a quarter turn counter-clockwise.
  std::optional<double> turn_ratio;

  OutputSize size;
  // One flat array of crops, back to back, in place of a padded [N,...].
  bool packed = false;
  // Unset: the width of the widest crop.
  std::optional<int64_t> padded_width;

  // Unset: the sources' type, or float32 when integers are normalised.
  std::optional<ElementType> output_type;
  // Unset: the sources' layout, which they must then agree on.
  std::optional<Layout> output_layout;
  // Empty, or a permutation: output channel c is source channel channel_order[c].
  std::vector<int64_t> channel_order;
  // (v - mean) / stddev. Each is empty, one value, or one value per output channel.
  std::vector<double> mean;
  std::vector<double> stddev;
  // Stands for pixels outside the source. In source units, so it is normalised too.
  double fill = 0;
  // Written as given past each crop's valid size.
  double pad = 0;
};

// What the backward pass of a Sample call computes.
struct GradientOptions {
  bool sources = true;
  // Grids and points only.
  bool regions = false;
  // The same bits on every run, at some cost in time and memory on a GPU.
  bool repeatable = false;
};

}  // namespace gridsnip

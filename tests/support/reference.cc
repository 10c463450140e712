#include "gridsnip/tests/support/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <utility>

namespace gridsnip::testing {
namespace {

using Point = std::array<double, 2>;
using Corners = std::array<Point, 4>;
using Matrix = std::vector<std::vector<double>>;

// Gauss-Jordan elimination of an augmented matrix; nothing if it is singular.
std::optional<std::vector<double>> Solve(Matrix rows) {
  const size_t n = rows.size();
  for (size_t column = 0; column < n; ++column) {
    std::swap(rows[column],
              *std::max_element(rows.begin() + column, rows.end(), [&](auto& a, auto& b) {
                return std::abs(a[column]) < std::abs(b[column]);
              }));
    if (std::abs(rows[column][column]) < 1e-13) return std::nullopt;
    for (size_t row = 0; row < n; ++row) {
      const double factor = row == column ? 0 : rows[row][column] / rows[column][column];
      for (size_t k = 0; k <= n; ++k) rows[row][k] -= factor * rows[column][k];
    }
  }
  std::vector<double> solution(n);
  for (size_t i = 0; i < n; ++i) solution[i] = rows[i][n] / rows[i][i];
  return solution;
}

double Distance(Point a, Point b) { return std::hypot(a[0] - b[0], a[1] - b[1]); }

Point Sides(const Corners& c) {
  return {std::max(Distance(c[0], c[1]), Distance(c[3], c[2])),
          std::max(Distance(c[0], c[3]), Distance(c[1], c[2]))};
}

Size WholeSides(const Corners& corners) {
  const auto whole = [](double side) {
    return std::max<int64_t>(static_cast<int64_t>(side + 1e-9), 1);
  };
  return {whole(Sides(corners)[1]), whole(Sides(corners)[0])};
}

Corners CornersOf(RegionKind kind, const std::vector<double>& r, double scale,
                  const SampleOptions& options) {
  Corners corners;
  for (int i = 0; i < 4; ++i) {
    const bool right = i == 1 || i == 2;
    const bool low = i >= 2;
    if (kind == RegionKind::kBoxes) {
      corners[i] = {r[right ? 2 : 0], r[low ? 3 : 1]};
    } else if (kind == RegionKind::kQuads) {
      corners[i] = {r[2 * i], r[2 * i + 1]};
    } else {
      const double angle = r[4] * std::numbers::pi / 180;
      const double x = (right ? r[2] : -r[2]) / 2;
      const double y = (low ? r[3] : -r[3]) / 2;
      corners[i] = {r[0] + x * std::cos(angle) - y * std::sin(angle),
                    r[1] + x * std::sin(angle) + y * std::cos(angle)};
    }
    corners[i] = {corners[i][0] * scale, corners[i][1] * scale};
  }
  const Size sides = WholeSides(corners);
  if (options.turn_ratio &&
      static_cast<double>(sides.height) / sides.width >= *options.turn_ratio) {
    std::ranges::rotate(corners, corners.begin() + 1);
  }
  return corners;
}

bool IsStrictlyConvex(const Corners& c) {
  int turns = 0;
  for (int i = 0; i < 4; ++i) {
    const Point& a = c[i];
    const Point& b = c[(i + 1) % 4];
    const Point& d = c[(i + 2) % 4];
    const double turn = (b[0] - a[0]) * (d[1] - b[1]) - (b[1] - a[1]) * (d[0] - b[0]);
    turns += (turn > 0) - (turn < 0);
  }
  return std::abs(turns) == 4;
}

// From the unit square to continuous source coordinates. Empty for a degenerate region.
using Warp = std::function<Point(double u, double v)>;

Warp PerspectiveWarp(const Corners& corners) {
  if (!IsStrictlyConvex(corners)) return nullptr;
  constexpr Corners kSquare = {{{0, 0}, {1, 0}, {1, 1}, {0, 1}}};
  Matrix equations;
  for (int i = 0; i < 4; ++i) {
    const auto [u, v] = kSquare[i];
    const auto [x, y] = corners[i];
    equations.push_back({u, v, 1, 0, 0, 0, -u * x, -v * x, x});
    equations.push_back({0, 0, 0, u, v, 1, -u * y, -v * y, y});
  }
  return [h = Solve(equations).value()](double u, double v) {
    const double w = h[6] * u + h[7] * v + 1;
    return Point{(h[0] * u + h[1] * v + h[2]) / w, (h[3] * u + h[4] * v + h[5]) / w};
  };
}

Warp MatrixWarp(std::vector<double> m, Size size) {
  if (m.size() == 6) m.insert(m.end(), {0, 0, 1});
  const auto solve = [m](double x, double y) {
    return Solve({{m[0], m[1], m[2], x}, {m[3], m[4], m[5], y}, {m[6], m[7], m[8], 1}});
  };
  if (!solve(0, 0)) return nullptr;
  return [=](double u, double v) {
    const std::vector<double> p = solve(u * size.width - 0.5, v * size.height - 0.5).value();
    return Point{p[0] / p[2] + 0.5, p[1] / p[2] + 0.5};
  };
}

Warp WarpOf(RegionKind kind, const std::vector<double>& region, double scale, Size size,
            const SampleOptions& options) {
  if (kind == RegionKind::kMatrices) return MatrixWarp(region, size);
  const Corners c = CornersOf(kind, region, scale, options);
  if (kind == RegionKind::kQuads && options.quad_mapping == QuadMapping::kPerspective) {
    return PerspectiveWarp(c);
  }
  return [c](double u, double v) {
    const auto blend = [&](int k) {
      return std::lerp(std::lerp(c[0][k], c[1][k], u), std::lerp(c[3][k], c[2][k], u), v);
    };
    return Point{blend(0), blend(1)};
  };
}

double Reflect(double x, int64_t size, bool align_corners) {
  const double low = align_corners ? 0 : -0.5;
  const double span = align_corners ? size - 1 : size;
  if (span == 0) return 0;
  const double distance = std::abs(x - low);
  const double rest = std::fmod(distance, span);
  return std::fmod(std::floor(distance / span), 2) == 0 ? low + rest : low + span - rest;
}

double Cubic(double x) {
  constexpr double kA = -0.75;
  x = std::abs(x);
  return x <= 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1
                : ((kA * x - 5 * kA) * x + 8 * kA) * x - 4 * kA;
}

// Pixel positions and their weights along one side. Empty where the sample is the fill value.
std::vector<std::pair<double, double>> Taps(double grid, double nudge, int64_t size,
                                            Padding padding, const SampleOptions& options) {
  if (!std::isfinite(grid)) return {};
  if (padding == Padding::kCutoff && std::abs(grid + 2 * nudge / size) > 1) return {};
  double x =
      (options.align_corners ? (grid + 1) / 2 * (size - 1) : ((grid + 1) * size - 1) / 2) + nudge;
  if (padding == Padding::kRoi && (x < -1 || x > size)) return {};
  const auto pad = [&](double position) {
    if (padding == Padding::kZeros) return position;
    if (padding == Padding::kReflection) position = Reflect(position, size, options.align_corners);
    return std::clamp<double>(position, 0, size - 1);
  };
  if (options.filter == Filter::kBicubic) {
    std::vector<std::pair<double, double>> taps;
    for (int i = -1; i <= 2; ++i)
      taps.emplace_back(pad(std::floor(x) + i), Cubic(x - std::floor(x) - i));
    return taps;
  }
  x = pad(x);
  if (options.filter == Filter::kNearest) return {{std::nearbyint(x), 1}};
  return {{std::floor(x), 1 - (x - std::floor(x))}, {std::floor(x) + 1, x - std::floor(x)}};
}

void AddSample(const ReferenceImage& image, Point grid, Padding padding,
               const SampleOptions& options, std::vector<double>& sums) {
  const auto across = Taps(grid[0], image.nudge_x, image.width, padding, options);
  const auto down = Taps(grid[1], image.nudge_y, image.height, padding, options);
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    if (across.empty() || down.empty()) sums[channel] += options.fill;
    for (const auto& [y, weight_y] : down) {
      for (const auto& [x, weight_x] : across) {
        const bool inside = x >= 0 && y >= 0 && x < image.width && y < image.height;
        sums[channel] += weight_x * weight_y *
                         (inside ? image.values[image.Index(y, x, channel)] : options.fill);
      }
    }
  }
}

Size SampleCounts(RegionKind kind, const Warp& warp, Size size, const SampleOptions& options) {
  if (!warp) return {1, 1};
  if (options.samples != kAutoSamples) return {options.samples, options.samples};
  const Point sides = Sides({warp(0, 0), warp(1, 0), warp(1, 1), warp(0, 1)});
  const double slack = kind == RegionKind::kBoxes ? 0 : 1e-4;
  return {std::max<int64_t>(std::ceil(sides[1] / size.height - slack), 1),
          std::max<int64_t>(std::ceil(sides[0] / size.width - slack), 1)};
}

}  // namespace

Size ReferenceSize(RegionKind kind, const std::vector<double>& region, int64_t index, double scale,
                   const SampleOptions& options) {
  if (const auto* size = std::get_if<Size>(&options.size)) return *size;
  if (const auto* sizes = std::get_if<std::vector<Size>>(&options.size)) return (*sizes)[index];
  const Size own = WholeSides(CornersOf(kind, region, scale, options));
  const auto* fixed = std::get_if<FixedHeight>(&options.size);
  if (fixed == nullptr) return own;
  const int64_t width = (fixed->height * own.width + own.height - 1) / own.height;
  return {fixed->height, std::min(width, fixed->max_width.value_or(width))};
}

std::vector<double> ReferenceCrop(const ReferenceImage& image, RegionKind kind,
                                  const std::vector<double>& region, Size size,
                                  const SampleOptions& options) {
  const bool listed = ListsCoordinates(kind);
  const Padding padding = options.padding.value_or(
      listed || kind == RegionKind::kMatrices ? Padding::kZeros : Padding::kBorder);
  const Warp warp = listed ? nullptr : WarpOf(kind, region, image.scale, size, options);
  const Size samples = SampleCounts(kind, warp, size, options);
  const auto grid_at = [&](int64_t row, int64_t column, int64_t sample) -> Point {
    const int64_t pixel = row * size.width + column;
    if (listed) return {region[2 * pixel], region[2 * pixel + 1]};
    if (!warp) return {NAN, NAN};
    const int64_t down = sample / samples.width;
    const Point p = warp((column + (sample % samples.width + 0.5) / samples.width) / size.width,
                         (row + (down + 0.5) / samples.height) / size.height);
    return {2 * p[0] / image.width - 1, 2 * p[1] / image.height - 1};
  };
  const auto pick = [](const std::vector<double>& values, int64_t channel, double absent) {
    return values.empty() ? absent : values[values.size() == 1 ? 0 : channel];
  };

  ReferenceImage crop = {size.height, size.width, image.channels,
                         options.output_layout.value_or(image.layout),
                         std::vector<double>(size.height * size.width * image.channels)};
  for (int64_t row = 0; row < size.height; ++row) {
    for (int64_t column = 0; column < size.width; ++column) {
      std::vector<double> sums(image.channels);
      for (int64_t sample = 0; sample < samples.height * samples.width; ++sample) {
        AddSample(image, grid_at(row, column, sample), padding, options, sums);
      }
      for (int64_t channel = 0; channel < image.channels; ++channel) {
        const double value =
            sums[options.channel_order.empty() ? channel : options.channel_order[channel]] /
            (samples.height * samples.width);
        crop.values[crop.Index(row, column, channel)] =
            (value - pick(options.mean, channel, 0)) / pick(options.stddev, channel, 1);
      }
    }
  }
  return crop.values;
}

}  // namespace gridsnip::testing

#include "sweep.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace lidar {
namespace {

constexpr int kBeams = 64;
constexpr int kFiringsPerTurn = 2048;
constexpr double kDegree = std::numbers::pi / 180;
constexpr double kLowestBeam = -24.8 * kDegree;
constexpr double kHighestBeam = 2 * kDegree;
constexpr double kRange = 120;
constexpr double kRangeNoise = 0.02;
constexpr double kGround = -1.73;

using Vector = std::array<double, 3>;

struct Box {
  Vector low;
  Vector high;
  double reflectivity;
};

std::vector<Box> Street(std::mt19937& random) {
  std::uniform_real_distribution<double> gap(0, 6);
  std::vector<Box> boxes = {{{-kRange, -kRange, kGround - 1}, {kRange, kRange, kGround}, 0.2}};
  for (int plot = -6; plot < 6; ++plot) {
    for (const double side : {-1, 1}) {
      const double x = 12 * plot + gap(random);
      const double lane = side * (3 + gap(random) / 2);
      boxes.push_back({{x, lane - 0.9, kGround}, {x + 4.4, lane + 0.9, kGround + 1.5}, 0.8});
      const double house = side * (18 + 2 * gap(random));
      boxes.push_back({{x, house - 4, kGround}, {x + 8, house + 4, kGround + 7}, 0.5});
    }
  }
  return boxes;
}

// How far a ray from the sensor goes before it enters `box`; infinite if it misses.
double Distance(const Vector& direction, const Box& box) {
  double entry = 0;
  double exit = std::numeric_limits<double>::infinity();
  for (int axis = 0; axis < 3; ++axis) {
    const double to_low = box.low[axis] / direction[axis];
    const double to_high = box.high[axis] / direction[axis];
    entry = std::max(entry, std::min(to_low, to_high));
    exit = std::min(exit, std::max(to_low, to_high));
  }
  return entry <= exit ? entry : std::numeric_limits<double>::infinity();
}

}  // namespace

std::vector<Point> SimulateSweep(uint32_t seed) {
  std::mt19937 random(seed);
  const std::vector<Box> boxes = Street(random);
  std::normal_distribution<double> noise(0, kRangeNoise);
  std::vector<Point> points;
  for (int firing = 0; firing < kFiringsPerTurn; ++firing) {
    const double azimuth = 360 * kDegree * (firing + 0.5) / kFiringsPerTurn;
    for (int beam = 0; beam < kBeams; ++beam) {
      const double elevation = std::lerp(kLowestBeam, kHighestBeam, beam / (kBeams - 1.0));
      const Vector direction = {std::cos(elevation) * std::cos(azimuth),
                                std::cos(elevation) * std::sin(azimuth), std::sin(elevation)};
      const Box& hit = *std::ranges::min_element(
          boxes, {}, [&](const Box& box) { return Distance(direction, box); });
      const double distance = Distance(direction, hit) + noise(random);
      if (distance > kRange) continue;
      Point& point = points.emplace_back();
      for (int axis = 0; axis < 3; ++axis)
        point[axis] = static_cast<float>(distance * direction[axis]);
      point[3] = static_cast<float>(hit.reflectivity);
    }
  }
  return points;
}

}  // namespace lidar

// A simulated turn of a 64-beam LiDAR.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace lidar {

// x (ahead), y (left) and z (up) in metres from the sensor, then the intensity.
using Point = std::array<float, 4>;

// The returns from flat ground, and from the boxes that stand for a street's cars and houses.
std::vector<Point> SimulateSweep(uint32_t seed);

}  // namespace lidar

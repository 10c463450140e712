// The built-in traffic: seeded requests whose right replies can be worked out here.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::load {

enum class Scenario : uint8_t { kSmall, kFaces, kPages, kPagesJpeg };

constexpr std::array<std::string_view, 4> EnumNames(Scenario) {
  return {"small", "faces", "pages", "pages-jpeg"};
}

struct Point {
  double x = 0;
  double y = 0;
};

// A tilted rectangle that lies inside its source, with the pixels that sampling it reads.
struct Patch {
  Point corner;
  Point across;
  Point down;

  // `s` and `t` run from 0 to 1.
  [[nodiscard]] Point At(double s, double t) const {
    return {corner.x + s * across.x + t * down.x, corner.y + s * across.y + t * down.y};
  }
};

// A request for channels-first bilinear crops, and what it was made from.
struct Problem {
  SampleRequest request;
  // uint8 [H,W,3].
  Tensor pixels;
  std::vector<Patch> patches;
  Size crop;
  double mean = 0;
  double stddev = 1;
};

absl::StatusOr<Problem> MakeProblem(Scenario scenario, uint64_t seed);

// Compares every value with bilinear interpolation done here, by code that the server does not
// share. DATA_LOSS, naming the first, if any is more than one gray level off.
absl::Status CheckReply(const Problem& problem, const SampleReply& reply);

}  // namespace gridsnip::load

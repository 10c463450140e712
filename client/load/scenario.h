// The built-in traffic. docs/load.md has the shapes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/load/pictures.h"
#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

enum class Scenario : uint8_t {
  kSmall,
  kFaces,
  kPages,
  kPagesJpeg,
  kBackward,
  kRagged,
  kRulebook,
  kSparse,
};

constexpr std::array<std::string_view, 8> EnumNames(Scenario) {
  return {"small", "faces", "pages", "pages-jpeg", "backward", "ragged", "rulebook", "sparse"};
}

constexpr bool CallsSample(Scenario scenario) { return scenario <= Scenario::kPagesJpeg; }

struct ScenarioOptions {
  // Or rows, or voxels. Unset: the scenario's own number.
  std::optional<int64_t> regions;
  // Take the place of the drawn ones.
  std::vector<Picture> pictures;
  uint64_t seed = 1;
  // Whether the server decodes JPEG files with the library that is used here.
  bool same_decoder = true;
};

int64_t RegionCount(Scenario scenario, const ScenarioOptions& options);

// Where the inputs are, given the user's `choice`.
Storage InputStorage(Scenario scenario, std::optional<Storage> choice);

// Several, so that a reply that went to the wrong call shows, and one at least for each picture.
absl::StatusOr<std::vector<Problem>> MakeProblems(Scenario scenario,
                                                  const ScenarioOptions& options);

}  // namespace gridsnip::load

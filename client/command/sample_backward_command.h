#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "gridsnip/client/command/arguments.h"

namespace gridsnip::command {

struct SampleBackwardArguments {
  RequestArguments forward;
  Path output_gradient;
  // Where to write. Empty, or one for each of `forward.sources`.
  std::vector<Path> source_gradients;
  std::optional<Path> region_gradient;
  bool repeatable = false;
};

absl::Status RunSampleBackward(const ServerArguments& server,
                               const SampleBackwardArguments& arguments);

}  // namespace gridsnip::command

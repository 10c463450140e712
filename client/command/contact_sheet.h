// Laying crops out on one picture.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/command/picture.h"

namespace gridsnip::command {

// Crops in reading order, to the right of their source if that is shown.
struct SheetSection {
  std::optional<Picture> source;
  std::vector<Picture> crops;
};

// The sections, one below another.
absl::StatusOr<Picture> DrawContactSheet(const std::vector<SheetSection>& sections);

}  // namespace gridsnip::command

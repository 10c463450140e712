#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gridsnip/client/command/arguments.h"

namespace gridsnip::command {

struct RaggedArguments {
  Path values;
  Path row_splits;
  int64_t columns = 0;
  // As typed, since the values' type says how to read it.
  std::vector<std::string> default_value;
  std::optional<ElementType> type;
  Path out;
  std::optional<Path> out_lengths;
};

absl::Status RunRaggedToDense(const ServerArguments& server, const RaggedArguments& arguments);

}  // namespace gridsnip::command

// Numbers in lines of text, as detectors and spreadsheets write them. docs/command.md has the
// rules.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::command {

// What each line of a table holds.
struct Columns {
  // How many numbers, in rising order. Empty for a plain list, in one row or one column.
  std::vector<size_t> counts;
  // What they mean, for messages.
  std::string_view names;
  // A letter for each: x, y, w (width), h (height), a (angle) or b (batch). A header must not
  // contradict it.
  std::string_view axes;
  // Where the numbers start, from 1, which also says that any further ones are to be ignored.
  // 0 when the user has not said.
  size_t first = 0;
  // In place of a plain list: any number of numbers, the same on each line.
  bool any_width = false;
};

// A float64 [lines, numbers], or [numbers] for a plain list. An error names the line.
absl::StatusOr<Tensor> ParseTextTable(std::string_view text, const Columns& columns);

}  // namespace gridsnip::command

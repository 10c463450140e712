// The fields of one line of a text file, and the numbers in them.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace gridsnip::command {

using Fields = std::vector<std::string_view>;

// Splits at semicolons, or else tabs, if that gives `wanted` numbers after `skipped` fields.
// Otherwise commas, tabs and spaces all separate. Returns the fields after the skipped ones,
// without their quotes or the empty ones at the end.
Fields SplitLine(std::string_view line, size_t skipped, size_t wanted);

// The decimal mark may be a point or a comma.
std::optional<double> ParseNumber(std::string_view field);

size_t LeadingNumbers(const Fields& fields);

// Whether a number reads as well with its mark as a separator of thousands, like "1,234".
bool CouldBeThousands(std::string_view number);

}  // namespace gridsnip::command

#include "gridsnip/client/command/text_fields.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gridsnip::command {
namespace {

// Blanks around a field belong to no field, so a run of them separates only once. A tab is a blank
// unless it is the only separator.
Fields Split(std::string_view line, std::string_view separators, size_t skipped) {
  const std::string_view blanks = separators == "\t" ? " " : " \t";
  const auto take = [&line](size_t count) {
    const std::string_view taken = line.substr(0, count);
    line.remove_prefix(taken.size());
    return taken;
  };
  Fields fields;
  for (take(line.find_first_not_of(blanks)); !line.empty(); take(line.find_first_not_of(blanks))) {
    const size_t closing_quote = line.starts_with('"') ? line.find('"', 1) : std::string_view::npos;
    fields.push_back(
        absl::StripAsciiWhitespace(closing_quote == std::string_view::npos
                                       ? take(line.find_first_of(separators))
                                       : take(closing_quote + 1).substr(1, closing_quote - 1)));
    take(line.find_first_not_of(blanks));
    absl::ConsumePrefix(&line, separators.substr(0, 1));
  }
  fields.erase(fields.begin(), fields.begin() + std::min(skipped, fields.size()));
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

}  // namespace

Fields SplitLine(std::string_view line, size_t skipped, size_t wanted) {
  for (const std::string_view separator : {";", "\t"}) {
    if (line.find(separator) == std::string_view::npos) continue;
    Fields fields = Split(line, separator, skipped);
    // With no comma or space to split at, this is also the reading that an error should describe.
    if (LeadingNumbers(fields) >= wanted || line.find_first_of(", ") == std::string_view::npos) {
      return fields;
    }
  }
  return Split(line, ", \t", skipped);
}

std::optional<double> ParseNumber(std::string_view field) {
  double value = 0;
  if (!absl::SimpleAtod(absl::StrReplaceAll(field, {{",", "."}}), &value)) return std::nullopt;
  return value;
}

size_t LeadingNumbers(const Fields& fields) {
  return std::ranges::find_if(fields, [](std::string_view field) { return !ParseNumber(field); }) -
         fields.begin();
}

bool CouldBeThousands(std::string_view number) {
  number = absl::StripPrefix(number, "-");
  const size_t mark = number.find_first_of(",.");
  return mark >= 1 && mark <= 3 && number.size() == mark + 4 && !number.starts_with('0');
}

}  // namespace gridsnip::command

#include "gridsnip/client/command/text_table.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gridsnip/client/command/files.h"
#include "gridsnip/client/command/text_fields.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

struct Row {
  size_t line = 0;
  Fields fields;
  size_t numbers = 0;  // How many of the fields, from the first, are numbers.

  template <typename... Parts>
  [[nodiscard]] absl::Status Error(const Parts&... parts) const {
    return Invalid("line ", line, " ", parts...);
  }
};

std::string Quoted(std::string_view field) {
  return absl::StrCat("\"", Printable(field.substr(0, 40)), "\"");
}

// The letter of Columns::axes that a name such as "x_min" or "Width" stands for, or 0.
char AxisOf(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, char>, 16> kAxes = {{
      {"x", 'x'},
      {"cx", 'x'},
      {"xc", 'x'},
      {"left", 'x'},
      {"right", 'x'},
      {"y", 'y'},
      {"cy", 'y'},
      {"yc", 'y'},
      {"top", 'y'},
      {"bottom", 'y'},
      {"z", 'z'},
      {"w", 'w'},
      {"width", 'w'},
      {"h", 'h'},
      {"height", 'h'},
      {"angle", 'a'},
  }};
  std::string word = absl::StrReplaceAll(
      absl::AsciiStrToLower(name),
      {{"min", ""}, {"max", ""}, {"center", ""}, {"centre", ""}, {"bbox", ""}, {"box", ""}});
  std::erase_if(word, [](char letter) { return !absl::ascii_isalpha(letter); });
  for (const auto& [known, axis] : kAxes) {
    if (word == known) return axis;
  }
  return 0;
}

absl::Status CheckHeader(std::string_view line, size_t line_number, const Columns& columns) {
  // With no numbers to go by, the separator is the first of these that the line has.
  const size_t skipped = std::max<size_t>(columns.first, 1) - 1;
  const Row header = {line_number, SplitLine(absl::StripPrefix(line, "#"), skipped, 0)};
  if (header.fields.size() < columns.axes.size()) return absl::OkStatus();
  for (size_t i = 0; i < columns.axes.size(); ++i) {
    const char axis = AxisOf(header.fields[i]);
    if (axis != 0 && axis != columns.axes[i]) {
      return header.Error("calls column ", skipped + i + 1, " ", Quoted(header.fields[i]),
                          "; expected ", columns.names,
                          ", in that order and from column 1 or --first-column");
    }
  }
  return absl::OkStatus();
}

// Such as #N/A or #DIV/0!, which stand where a number should, and start no comment or heading.
bool IsSpreadsheetError(std::string_view field) {
  return field == "#N/A" || (field.starts_with('#') && !absl::StrContains(field, ' ') &&
                             (field.ends_with('!') || field.ends_with('?')));
}

// Under a header of one name, these would otherwise pass for another heading.
bool IsMissingValue(std::string_view field) {
  constexpr std::array<std::string_view, 4> kWords = {"n/a", "na", "none", "null"};
  return std::ranges::contains(kWords, absl::AsciiStrToLower(field));
}

// A line of numbers with a slip in its first one is not a heading.
bool IsHeading(const Row& row, size_t wanted) {
  const auto is_number = [](std::string_view field) { return ParseNumber(field).has_value(); };
  const bool starts_with_digit = !row.fields[0].empty() && absl::ascii_isdigit(row.fields[0][0]);
  return !starts_with_digit && !IsMissingValue(row.fields[0]) && row.numbers == 0 &&
         std::cmp_less(2 * std::ranges::count_if(row.fields, is_number), wanted);
}

// Where any width will do, only the header can show that a column is not what it seems.
absl::Status CheckWidth(const Row& header, const Row& first, std::string_view first_line) {
  if (header.fields.size() > 1 && header.fields[0].empty()) {
    return header.Error(
        "has no name for column 1, as for pandas' index; remove or name that column");
  }
  if (header.fields.size() == 1 && first.fields.size() == 2 && absl::StrContains(first_line, ',') &&
      first_line.find_first_of(".;\t ") == std::string_view::npos) {
    return first.Error("has ", Quoted(first_line),
                       " under a single name; write decimal points, or name both columns");
  }
  return absl::OkStatus();
}

// The lines that should hold numbers.
absl::StatusOr<std::vector<Row>> ReadRows(std::string_view text, const Columns& columns) {
  const size_t wanted = columns.counts.empty() ? 1 : columns.counts.front();
  const size_t skipped = std::max<size_t>(columns.first, 1) - 1;
  std::vector<Row> rows;
  std::vector<Row> headings;
  size_t line_number = 0;
  for (const std::string_view line :
       absl::StrSplit(text, absl::StrContains(text, '\n') ? '\n' : '\r')) {
    ++line_number;
    if (line.find_first_not_of(",; \t\r\v\f\"") == std::string_view::npos) continue;
    Row row = {line_number, SplitLine(line, skipped, wanted)};
    row.numbers = LeadingNumbers(row.fields);
    const bool error_cell = IsSpreadsheetError(line.substr(0, line.find_first_of(",;\t\r")));
    const bool comment = line.starts_with('#') && !error_cell;
    if (rows.empty() && !error_cell && (comment || row.fields.empty() || IsHeading(row, wanted))) {
      GRIDSNIP_RETURN_IF_ERROR(CheckHeader(line, line_number, columns));
      if (!comment) headings.push_back(std::move(row));
    } else if (!comment) {
      if (columns.any_width && rows.empty() && !headings.empty()) {
        GRIDSNIP_RETURN_IF_ERROR(CheckWidth(headings.back(), row, line));
      }
      rows.push_back(std::move(row));
    }
  }
  // A header alone is an empty table. More than that is some other kind of file.
  if (rows.empty() && !headings.empty() &&
      (headings.size() > 1 || headings[0].fields.size() < wanted)) {
    return headings.back().Error("has no numbers, nor has any other; expected ", columns.names);
  }
  return rows;
}

absl::Status WrongCount(const Row& row, std::string_view expected, const Columns& columns) {
  return row.Error("has ", row.numbers, " numbers",
                   row.numbers < row.fields.size()
                       ? absl::StrCat(" before ", Quoted(row.fields[row.numbers]))
                       : "",
                   "; expected ", expected, " (", columns.names, ")",
                   row.fields.size() > columns.counts.front() && columns.first == 0
                       ? ". To ignore other columns, say where these start with --first-column"
                       : "");
}

// How many numbers to take from each row.
absl::StatusOr<size_t> ChooseWidth(const std::vector<Row>& rows, const Columns& columns) {
  if (rows.empty()) return columns.counts.front();
  const Row& shortest = *std::ranges::min_element(rows, {}, &Row::numbers);
  size_t width = 0;
  for (const size_t count : columns.counts) {
    if (count <= shortest.numbers) width = count;
  }
  if (width == 0) return WrongCount(shortest, absl::StrJoin(columns.counts, " or "), columns);

  // A label may happen to be a number. Where no line shows that there are labels, a further number
  // could as well be an identifier ahead of the region as a score behind it.
  const bool labelled = std::ranges::any_of(
      rows, [&](const Row& row) { return row.numbers == width && row.fields.size() > width; });
  const Row& longest = *std::ranges::max_element(rows, {}, &Row::numbers);
  if (longest.numbers > width && !labelled && columns.first == 0) {
    return WrongCount(longest, absl::StrCat(width), columns);
  }
  const auto first_row = absl::MakeSpan(rows[0].fields).first(width);
  if (width >= 3 && absl::StartsWith("0,1,2,3,4,5,6,7,8", absl::StrJoin(first_row, ","))) {
    return rows[0].Error(
        "could be data or the numbers of the columns; remove it, or write "
        "its 0 as 0.0");
  }
  return width;
}

// Refuses "1,234" unless another number shows that commas are decimal marks, and "1.234" if one
// does.
absl::Status CheckDecimalMarks(const std::vector<Row>& rows) {
  const bool decimal_commas = std::ranges::any_of(rows, [](const Row& row) {
    return std::ranges::any_of(row.fields, [](std::string_view field) {
      return absl::StrContains(field, ',') && !CouldBeThousands(field);
    });
  });
  for (const Row& row : rows) {
    for (const std::string_view field : row.fields) {
      if (absl::StrContains(field, decimal_commas ? '.' : ',') && CouldBeThousands(field)) {
        return row.Error("has ", Quoted(field),
                         ", which could be thousands or a fraction; write "
                         "numbers with a decimal point and no grouping");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckList(const std::vector<Row>& rows, const Columns& columns) {
  for (const Row& row : rows) {
    if (row.numbers < row.fields.size()) {
      return row.Error("has ", Quoted(row.fields[row.numbers]), "; expected ", columns.names);
    }
    if (columns.any_width && row.numbers != rows[0].numbers) {
      return row.Error("has ", row.numbers, " numbers; expected ", rows[0].numbers, ", as line ",
                       rows[0].line, " has");
    }
    if (!columns.any_width && row.numbers > 1 && rows.size() > 1) {
      return row.Error("has ", row.numbers,
                       " numbers; expected one on each line, or a single line");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ParseTextTable(std::string_view text, const Columns& columns) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::vector<Row> rows, ReadRows(text, columns));
  Shape shape = {std::ssize(rows)};
  if (columns.counts.empty()) {
    GRIDSNIP_RETURN_IF_ERROR(CheckList(rows, columns));
    if (columns.any_width && !rows.empty()) {
      shape.push_back(std::ssize(rows[0].fields));
    } else if (rows.size() == 1) {
      shape = {std::ssize(rows[0].fields)};
    }
  } else {
    GRIDSNIP_ASSIGN_OR_RETURN(const size_t width, ChooseWidth(rows, columns));
    for (Row& row : rows) row.fields.resize(width);
    shape.push_back(width);
  }
  GRIDSNIP_RETURN_IF_ERROR(CheckDecimalMarks(rows));
  std::vector<double> values;
  for (const Row& row : rows) {
    for (const std::string_view field : row.fields) values.push_back(*ParseNumber(field));
  }
  return Tensor::Of(std::move(shape), std::move(values));
}

}  // namespace gridsnip::command

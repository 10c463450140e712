#include "gridsnip/client/command/input_files.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "gridsnip/client/command/json_array.h"
#include "gridsnip/client/command/text_table.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/codecs/npy.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

struct RegionForm {
  // The shapes that one region can have, smallest first.
  std::vector<Shape> shapes;
  std::string_view names;
  std::string_view axes;
};

RegionForm FormOf(RegionKind kind) {
  switch (kind) {
    case RegionKind::kPoints:
      return {{{2}}, "x, y", "xy"};
    case RegionKind::kBoxes:
      return {{{4}}, "x1, y1, x2, y2", "xyxy"};
    case RegionKind::kRotatedBoxes:
      return {{{5}}, "centre x, centre y, width, height, degrees", "xywha"};
    case RegionKind::kQuads:
      return {{{4, 2}}, "x, y of each of four corners", "xyxyxyxy"};
    default:
      return {{{2, 3}, {3, 3}}, "a matrix, row by row"};
  }
}

int64_t Product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

// Any shape that this does not recognise is left for the server to judge.
Shape AsListOf(const std::vector<Shape>& item_shapes, const Shape& shape) {
  for (Shape item : item_shapes) {
    const Shape flat = {Product(item)};
    const bool lone = shape == item || shape == flat;
    if (lone || shape == Shape{0} || (shape.size() == 2 && shape[1] == flat[0])) {
      item.insert(item.begin(), lone ? 1 : shape[0]);
      return item;
    }
  }
  return shape;
}

absl::StatusOr<Tensor> ParseNumbers(std::string file, const std::optional<Columns>& columns) {
  if (file.starts_with(codecs::kNpySignature)) {
    return codecs::DecodeNpy(absl::Cord(std::move(file)));
  }
  if (absl::StrContains(file, '\0')) return Invalid("expected a .npy array, or text in UTF-8");
  const std::string_view text = absl::StripPrefix(file, "\xEF\xBB\xBF");
  if (absl::StripLeadingAsciiWhitespace(text).find_first_of("[{") == 0) return ParseJsonArray(text);
  if (!columns) return Invalid("expected a .npy array or JSON arrays, which have a shape");
  return ParseTextTable(text, *columns);
}

absl::StatusOr<Tensor> ReadNumbers(const Path& path, const std::optional<Columns>& columns) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  absl::StatusOr<Tensor> numbers = ParseNumbers(std::move(file), columns);
  if (!numbers.ok()) return InFile(path, numbers.status());
  return numbers;
}

absl::StatusOr<Tensor> ReadWholeNumbers(const Path& path, const Columns& columns) {
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor numbers, ReadNumbers(path, columns));
  std::vector<int64_t> whole;
  for (const double value : numbers.Values<double>()) {
    if (value != std::trunc(value) || std::abs(value) > 0x1p53) {
      return InFile(path,
                    Invalid("element ", whole.size(), " is ", value, "; expected an integer"));
    }
    whole.push_back(static_cast<int64_t>(value));
  }
  return Tensor::Of(numbers.shape, std::move(whole));
}

}  // namespace

absl::StatusOr<Source> ReadSource(const Path& path) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  if (codecs::IsEncodedImage(file)) return Source{EncodedImage{absl::Cord(std::move(file))}};
  if (!file.starts_with(codecs::kNpySignature)) {
    return InFile(path, Invalid("expected a JPEG, PNG or .npy file"));
  }
  absl::StatusOr<Tensor> pixels = codecs::DecodeNpy(absl::Cord(std::move(file)));
  if (!pixels.ok()) return InFile(path, pixels.status());
  return Source{*std::move(pixels)};
}

absl::StatusOr<Tensor> ReadRegions(const Path& path, RegionKind kind, size_t first_column) {
  if (kind == RegionKind::kGrid) {
    GRIDSNIP_ASSIGN_OR_RETURN(Tensor grid, ReadArray(path));
    if (grid.shape.size() == 3) grid.shape.insert(grid.shape.begin(), 1);
    return grid;
  }
  const RegionForm form = FormOf(kind);
  Columns columns = {.names = form.names, .axes = form.axes, .first = first_column};
  for (const Shape& shape : form.shapes) columns.counts.push_back(Product(shape));
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor regions, ReadNumbers(path, columns));
  regions.shape = AsListOf(form.shapes, regions.shape);
  return regions;
}

absl::StatusOr<Tensor> ReadIntegers(const Path& path) {
  return ReadWholeNumbers(path, {.names = "integers"});
}

absl::StatusOr<std::vector<Size>> ReadSizes(const Path& path) {
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor table,
                            ReadWholeNumbers(path, {{2}, "height, width", "hw"}));
  const Shape shape = AsListOf({{2}}, table.shape);
  if (shape.size() != 2 || shape[1] != 2) {
    return InFile(path, Invalid("the sizes have shape ", ShapeText(shape), "; expected [N,2]"));
  }
  const std::vector<int64_t> values = table.Values<int64_t>();
  std::vector<Size> sizes;
  for (size_t i = 0; i < values.size(); i += 2) sizes.push_back({values[i], values[i + 1]});
  return sizes;
}

absl::StatusOr<Tensor> ReadArray(const Path& path) { return ReadNumbers(path, std::nullopt); }

}  // namespace gridsnip::command

#include "gridsnip/client/command/input_files.h"

#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "gridsnip/client/command/change_type.h"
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

std::string_view TextOf(std::string_view file) { return absl::StripPrefix(file, "\xEF\xBB\xBF"); }

bool IsJson(std::string_view file) {
  return absl::StripLeadingAsciiWhitespace(TextOf(file)).find_first_of("[{") == 0;
}

absl::StatusOr<Tensor> ParseNumbers(std::string file, const std::optional<Columns>& columns) {
  if (file.starts_with(codecs::kNpySignature)) {
    return codecs::DecodeNpy(absl::Cord(std::move(file)));
  }
  if (absl::StrContains(file, '\0')) return Invalid("expected a .npy array, or text in UTF-8");
  if (IsJson(file)) return ParseJsonArray(TextOf(file));
  if (!columns) return Invalid("expected a .npy array or JSON arrays, which have a shape");
  return ParseTextTable(TextOf(file), *columns);
}

absl::StatusOr<Tensor> ReadNumbers(const Path& path, const std::optional<Columns>& columns) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  absl::StatusOr<Tensor> numbers = ParseNumbers(std::move(file), columns);
  if (!numbers.ok()) return InFile(path, numbers.status());
  return numbers;
}

// A mask in place of indices is a slip.
absl::StatusOr<Tensor> ReadPositions(const Path& path, const std::optional<Columns>& columns) {
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor numbers, ReadNumbers(path, columns));
  if (numbers.type != ElementType::kBool) return numbers;
  return InFile(path, Invalid("the array has type bool; expected numbers"));
}

absl::StatusOr<Tensor> ReadWholeNumbers(const Path& path, const std::optional<Columns>& columns) {
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor numbers, ReadPositions(path, columns));
  if (numbers.type == ElementType::kInt32) return numbers;
  return ChangeType(path, numbers, ElementType::kInt64);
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
    GRIDSNIP_ASSIGN_OR_RETURN(Tensor grid, ReadPositions(path, std::nullopt));
    if (grid.shape.size() == 3) grid.shape.insert(grid.shape.begin(), 1);
    return grid;
  }
  const RegionForm form = FormOf(kind);
  Columns columns = {.names = form.names, .axes = form.axes, .first = first_column};
  for (const Shape& shape : form.shapes) columns.counts.push_back(Product(shape));
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor regions, ReadPositions(path, columns));
  regions.shape = AsListOf(form.shapes, regions.shape);
  return regions;
}

absl::StatusOr<Tensor> ReadIntegers(const Path& path) {
  return ReadWholeNumbers(path, Columns{.names = "integers"});
}

absl::StatusOr<std::vector<Size>> ReadSizes(const Path& path) {
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor table,
                            ReadWholeNumbers(path, Columns{{2}, "height, width", "hw"}));
  const Shape shape = AsListOf({{2}}, table.shape);
  if (shape.size() != 2 || shape[1] != 2) {
    return InFile(path, Invalid("the sizes have shape ", ShapeText(shape), "; expected [N,2]"));
  }
  const std::vector<int64_t> values = table.Values<int64_t>();
  std::vector<Size> sizes;
  for (size_t i = 0; i < values.size(); i += 2) sizes.push_back({values[i], values[i + 1]});
  return sizes;
}

absl::StatusOr<Tensor> ReadVoxels(const Path& path, int64_t dimensions, size_t first_column) {
  const Columns columns = {.counts = {static_cast<size_t>(1 + dimensions)},
                           .names = dimensions == 2 ? "batch, y, x" : "batch, z, y, x",
                           .axes = "b",
                           .first = first_column};
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor voxels, ReadWholeNumbers(path, columns));
  voxels.shape = AsListOf({{1 + dimensions}}, voxels.shape);
  return voxels;
}

absl::StatusOr<Tensor> ReadItems(const Path& path, int64_t count) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  const bool has_shape = file.starts_with(codecs::kNpySignature) || IsJson(file);
  absl::StatusOr<Tensor> items =
      ParseNumbers(std::move(file), Columns{.names = "numbers", .any_width = true});
  if (!items.ok()) return InFile(path, items.status());
  const Shape& shape = items->shape;
  if (!has_shape && shape.size() == 2 && (shape[1] == 1 || (shape[0] == 1 && count != 1))) {
    items->shape = {Product(shape)};
  }
  return items;
}

absl::StatusOr<Tensor> ReadIntegerArray(const Path& path) {
  return ReadWholeNumbers(path, std::nullopt);
}

absl::StatusOr<Tensor> ReadArray(const Path& path) { return ReadNumbers(path, std::nullopt); }

}  // namespace gridsnip::command

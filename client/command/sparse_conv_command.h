#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "gridsnip/client/command/arguments.h"

namespace gridsnip::command {

struct SparseConvArguments {
  Path features;
  Path filters;
  std::optional<Path> bias;
  bool relu = false;
  std::optional<ElementType> type;

  // Either these,
  std::optional<Path> coordinates;
  size_t first_column = 0;
  VoxelOptions options;
  // or these, with `options.submanifold`.
  std::optional<Path> pairs;
  Path counts;
  std::optional<int64_t> outputs;

  bool inverse = false;
  Path out;
  std::optional<Path> out_coordinates;
};

absl::Status RunSparseConv(const ServerArguments& server, const SparseConvArguments& arguments);

}  // namespace gridsnip::command

// The files that the command reads. Each is told by its content, and every error names the file.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/command/files.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::command {

// A JPEG or PNG, which stays encoded, or a .npy.
absl::StatusOr<Source> ReadSource(const Path& path);

// The rest read a .npy, JSON arrays or lines of text.

// Flat rows, and a lone region, are given the shape that the server expects. `first_column` is as
// Columns::first.
absl::StatusOr<Tensor> ReadRegions(const Path& path, RegionKind kind, size_t first_column);

// Counts or indices, as int64.
absl::StatusOr<Tensor> ReadIntegers(const Path& path);

absl::StatusOr<std::vector<Size>> ReadSizes(const Path& path);

// An array of any shape, which lines of text cannot give.
absl::StatusOr<Tensor> ReadArray(const Path& path);

}  // namespace gridsnip::command

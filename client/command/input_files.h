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

// Counts, indices or splits, as int32 or int64.
absl::StatusOr<Tensor> ReadIntegers(const Path& path);

absl::StatusOr<std::vector<Size>> ReadSizes(const Path& path);

// int32 or int64 [N,1+dimensions].
absl::StatusOr<Tensor> ReadVoxels(const Path& path, int64_t dimensions, size_t first_column);

// [T,...]. Text has an item on each line, or all on one line when the `count` expected is not 1.
absl::StatusOr<Tensor> ReadItems(const Path& path, int64_t count);

// Arrays of any shape, which lines of text cannot give.
absl::StatusOr<Tensor> ReadIntegerArray(const Path& path);
absl::StatusOr<Tensor> ReadArray(const Path& path);

}  // namespace gridsnip::command

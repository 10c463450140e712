// The files that the command writes. A failure leaves none of them.
#pragma once

#include "absl/status/status.h"
#include "gridsnip/client/command/files.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::command {

// INVALID_ARGUMENT when one of `outputs` is the same file as one of `inputs`.
absl::Status CheckAreNoInputs(const std::vector<Path>& inputs, const std::vector<Path>& outputs);

// The same, and also unless `outputs` are different names that end in .npy.
absl::Status CheckArrayPaths(const std::vector<Path>& inputs, const std::vector<Path>& outputs);

// "crops.sizes.npy" for "crops.npy".
Path SizesPath(const Path& array);

// Writes the output as it is, and its crops' sizes too unless the request fixes them at its shape.
// Returns the names of what it wrote.
absl::StatusOr<std::string> WriteArray(const Path& path, const SampleRequest& request,
                                       const SampleReply& reply);

// One file for each of `arrays`: a .npy or a PNG, as its name says.
absl::Status WriteArrays(const std::vector<Path>& paths, const std::vector<Tensor>& arrays);

// The crops that an earlier run left in `folder`.
std::vector<Path> EarlierCrops(const Path& folder);

// Writes crop_0000.png and so on, or .npy files where a PNG cannot hold the crops, in place of the
// earlier crops.
absl::Status WriteFolder(const Path& folder, const SampleReply& reply);

}  // namespace gridsnip::command

// Which region file goes with each image of a folder.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/command/files.h"

namespace gridsnip::command {

struct ListedImage {
  Path image;
  // An error when it has no region file, or several, or another image has its name.
  absl::StatusOr<Path> regions;
};

struct FolderListing {
  // In the order of their names.
  std::vector<ListedImage> images;
  std::vector<Path> unused_region_files;
};

// `regions` is a folder, possibly the same one, or a single file for all. docs/command.md has the
// rules. It is an error when there is no image, or none has a region file.
absl::StatusOr<FolderListing> ListFolder(const Path& images, const Path& regions);

}  // namespace gridsnip::command

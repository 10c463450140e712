#include "gridsnip/client/command/folder_listing.h"

#include <map>
#include <set>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

using FilesByStem = std::multimap<std::string, Path>;

// Hidden files are left out, such as the "._photo.jpg" that macOS puts into archives.
absl::StatusOr<FilesByStem> FilesIn(const Path& folder, const std::set<std::string>& extensions) {
  std::set<Path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error); !error && it != end(it);
       it.increment(error)) {
    const Path& path = it->path();
    if (std::error_code ignored;
        extensions.contains(absl::AsciiStrToLower(path.extension().native())) &&
        !path.filename().native().starts_with('.') && !it->is_directory(ignored)) {
      paths.insert(path);
    }
  }
  if (error) return InFile(folder, absl::ErrnoToStatus(error.value(), "cannot list the folder"));
  FilesByStem files;
  for (const Path& path : paths) files.emplace(path.stem(), path);
  return files;
}

// ICDAR puts "gt_" before the names of its ground truth, and "res_" before those of results.
std::vector<Path> RegionFilesOf(const Path& image, const FilesByStem& files) {
  const std::string stem = image.stem();
  std::vector<Path> found;
  for (const std::string& name : {stem, image.filename().string(), "gt_" + stem, "res_" + stem}) {
    for (auto [it, last] = files.equal_range(name); it != last; ++it) found.push_back(it->second);
  }
  return found;
}

absl::StatusOr<Path> TheOnlyOne(const std::vector<Path>& files, const Path& expected) {
  if (files.empty()) return Invalid("no region file, such as ", Printable(expected.native()));
  if (files.size() == 1) return files[0];
  return Invalid("both ", Printable(files[0].native()), " and ", Printable(files[1].native()),
                 " could be its region file; remove one");
}

}  // namespace

absl::StatusOr<FolderListing> ListFolder(const Path& images, const Path& regions) {
  std::error_code error;
  const bool one_for_each = is_directory(regions, error);
  if (error) return InFile(regions, absl::ErrnoToStatus(error.value(), "cannot read it"));

  std::set<std::string> image_types = {".jpeg", ".jpg", ".png"};
  // Where both kinds of file lie together, an array holds regions.
  if (!equivalent(images, one_for_each ? regions : absolute(regions).parent_path(), error)) {
    image_types.insert(".npy");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(const FilesByStem image_files, FilesIn(images, image_types));
  if (image_files.empty()) {
    return InFile(images, Invalid("the folder has no images; its subfolders are not searched"));
  }
  FilesByStem region_files;
  if (one_for_each) {
    GRIDSNIP_ASSIGN_OR_RETURN(region_files,
                              FilesIn(regions, {".csv", ".json", ".npy", ".tsv", ".txt"}));
  }

  FolderListing listing;
  std::set<Path> used;
  for (const auto& [stem, image] : image_files) {
    const auto found = one_for_each ? RegionFilesOf(image, region_files) : std::vector{regions};
    used.insert(found.begin(), found.end());
    listing.images.push_back({image, TheOnlyOne(found, regions / (stem + ".txt"))});
    if (image_files.count(stem) > 1) {
      listing.images.back().regions =
          Invalid("another image differs only in its extension, and would have the same output");
    }
  }
  if (used.empty()) return InFile(listing.images[0].image, listing.images[0].regions.status());
  for (const auto& [stem, file] : region_files) {
    if (!used.contains(file)) listing.unused_region_files.push_back(file);
  }
  return listing;
}

}  // namespace gridsnip::command

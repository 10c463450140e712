#include "gridsnip/client/command/output_files.h"

#include <algorithm>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "gridsnip/client/command/crops.h"
#include "gridsnip/codecs/npy.h"
#include "gridsnip/codecs/png_codec.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

constexpr std::string_view kCropPrefix = "crop_";
constexpr size_t kLeastDigits = 4;

// Encodes by the path's extension.
absl::Status AddTensor(OutputFiles& files, const Path& path, const Tensor& tensor) {
  if (path.extension() == ".npy") {
    GRIDSNIP_ASSIGN_OR_RETURN(const absl::Cord file, codecs::EncodeNpy(tensor));
    return files.Add(path, file);
  }
  GRIDSNIP_ASSIGN_OR_RETURN(std::string file, codecs::EncodePng(tensor));
  return files.Add(path, absl::Cord(std::move(file)));
}

bool ShapeGivesSizes(const SampleRequest& request) {
  const SampleOptions& options = request.options;
  return request.kind == RegionKind::kPoints ||
         (!options.packed && !options.padded_width &&
          (request.kind == RegionKind::kGrid || std::holds_alternative<Size>(options.size)));
}

bool IsCropName(const Path& path) {
  const std::string stem = path.stem();
  std::string_view number = stem;
  return absl::ConsumePrefix(&number, kCropPrefix) && number.size() >= kLeastDigits &&
         std::ranges::all_of(number, absl::ascii_isdigit) &&
         (path.extension() == ".png" || path.extension() == ".npy");
}

}  // namespace

absl::Status CheckAreNoInputs(const std::vector<Path>& inputs, const std::vector<Path>& outputs) {
  std::error_code missing;
  std::set<Path> real_inputs;
  for (const Path& input : inputs) real_inputs.insert(canonical(input, missing));
  for (const Path& output : outputs) {
    if (real_inputs.contains(canonical(output, missing)) && !missing) {
      return InFile(output, Invalid("the output would replace this input"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckArrayPaths(const std::vector<Path>& inputs, const std::vector<Path>& outputs) {
  std::set<Path> seen;
  for (const Path& path : outputs) {
    if (path.extension() != ".npy") return InFile(path, Invalid("expected a name ending in .npy"));
    if (std::error_code ignored; !seen.insert(absolute(path, ignored).lexically_normal()).second) {
      return InFile(path, Invalid("two results would be written to this file"));
    }
  }
  return CheckAreNoInputs(inputs, outputs);
}

Path SizesPath(const Path& array) { return Path(array).replace_extension(".sizes.npy"); }

absl::StatusOr<std::string> WriteArray(const Path& path, const SampleRequest& request,
                                       const SampleReply& reply) {
  OutputFiles files;
  std::string names = path;
  GRIDSNIP_RETURN_IF_ERROR(AddTensor(files, path, reply.output));
  // The sizes of an earlier run must not stay beside the new crops.
  if (std::error_code ignored; !ShapeGivesSizes(request) || exists(SizesPath(path), ignored)) {
    std::vector<int64_t> sizes;
    for (const Size size : reply.sizes) sizes.insert(sizes.end(), {size.height, size.width});
    GRIDSNIP_RETURN_IF_ERROR(AddTensor(files, SizesPath(path),
                                       Tensor::Of({std::ssize(reply.sizes), 2}, std::move(sizes))));
    absl::StrAppend(&names, " and ", SizesPath(path).native());
  }
  GRIDSNIP_RETURN_IF_ERROR(files.Commit());
  return names;
}

absl::Status WriteArrays(const std::vector<Path>& paths, const std::vector<Tensor>& arrays) {
  if (arrays.size() != paths.size()) {
    return Invalid("there are ", arrays.size(), " arrays for ", paths.size(), " files");
  }
  OutputFiles files;
  for (size_t i = 0; i < paths.size(); ++i) {
    GRIDSNIP_RETURN_IF_ERROR(AddTensor(files, paths[i], arrays[i]));
  }
  return files.Commit();
}

std::vector<Path> EarlierCrops(const Path& folder) {
  std::vector<Path> crops;
  std::error_code ignored;
  for (const Path& path : std::filesystem::directory_iterator(folder, ignored)) {
    if (IsCropName(path)) crops.push_back(path);
  }
  return crops;
}

absl::Status WriteFolder(const Path& folder, const SampleReply& reply) {
  GRIDSNIP_RETURN_IF_ERROR(MakeFolder(folder));
  const std::vector<Path> earlier = EarlierCrops(folder);
  std::set<Path> stale(earlier.begin(), earlier.end());

  const bool png = !IsFloating(reply.output.type) && reply.channels <= 4;
  const std::vector<Tensor> crops = SplitCrops(reply, png ? Layout::kChannelsLast : reply.layout);
  const int digits = std::max(kLeastDigits, absl::StrCat(std::ssize(crops) - 1).size());
  OutputFiles files;
  for (size_t i = 0; i < crops.size(); ++i) {
    const Path path =
        folder / absl::StrFormat("%s%0*d.%s", kCropPrefix, digits, i, png ? "png" : "npy");
    GRIDSNIP_RETURN_IF_ERROR(AddTensor(files, path, crops[i]));
    stale.erase(path);
  }
  GRIDSNIP_RETURN_IF_ERROR(files.Commit());
  for (const Path& path : stale) {
    std::error_code error;
    std::filesystem::remove(path, error);
    if (error) return InFile(path, absl::ErrnoToStatus(error.value(), "cannot remove an old crop"));
  }
  return absl::OkStatus();
}

}  // namespace gridsnip::command

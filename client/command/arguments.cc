#include "gridsnip/client/command/arguments.h"

#include <utility>

#include "absl/strings/match.h"
#include "gridsnip/client/command/input_files.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {

absl::StatusOr<SampleRequest> ReadRequest(const RequestArguments& arguments) {
  const std::vector<double>& scales = arguments.scales;
  if (scales.size() > 1 && scales.size() != arguments.sources.size()) {
    return Invalid("--scale has ", scales.size(), " values; expected 1, or one for each of ",
                   arguments.sources.size(), " source files");
  }
  SampleRequest request = {.kind = arguments.kind,
                           .options = arguments.options,
                           .image_options = arguments.image_options};
  for (const Path& path : arguments.sources) {
    GRIDSNIP_ASSIGN_OR_RETURN(Source source, ReadSource(path));
    if (std::holds_alternative<Tensor>(source.content)) source.layout = arguments.source_layout;
    if (!scales.empty()) source.scale = scales[request.sources.size() % scales.size()];
    request.sources.push_back(std::move(source));
  }
  GRIDSNIP_ASSIGN_OR_RETURN(request.regions,
                            ReadRegions(arguments.regions, arguments.kind, arguments.first_column));
  if (arguments.counts) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.counts, ReadIntegers(*arguments.counts));
  }
  if (arguments.indices) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.indices, ReadIntegers(*arguments.indices));
  }
  if (arguments.sizes) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.options.size, ReadSizes(*arguments.sizes));
  }
  return request;
}

std::vector<Path> InputPaths(const RequestArguments& arguments) {
  std::vector<Path> inputs = arguments.sources;
  inputs.insert(inputs.end(), {arguments.regions, arguments.counts.value_or(""),
                               arguments.indices.value_or(""), arguments.sizes.value_or("")});
  return inputs;
}

absl::Status NameInput(const RequestArguments& arguments, const absl::Status& failure) {
  for (size_t i = 0; i < arguments.sources.size(); ++i) {
    if (absl::StartsWith(failure.message(), absl::StrCat("sources[", i, "]"))) {
      return InFile(arguments.sources[i], failure);
    }
  }
  return absl::StartsWith(failure.message(), "region") ? InFile(arguments.regions, failure)
                                                       : failure;
}

}  // namespace gridsnip::command

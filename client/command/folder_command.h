// `gridsnip sample` for a folder of images.
#pragma once

#include "absl/status/status.h"
#include "gridsnip/client/command/sample_command.h"

namespace gridsnip::command {

inline constexpr int kDefaultJobs = 8;

// Whether one of the sources is a folder.
bool NamesFolder(const SampleArguments& arguments);

// One call for each image, several at a time. An image that fails is reported, the others are
// still written, and the result is then an error.
absl::Status RunSampleFolder(const ServerArguments& server, const SampleArguments& arguments);

}  // namespace gridsnip::command

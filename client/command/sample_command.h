#pragma once

#include "absl/status/status.h"
#include "gridsnip/client/command/arguments.h"

namespace gridsnip::command {

struct SampleArguments {
  RequestArguments request;
  Path out;
  bool show_sources = false;
};

absl::Status RunSample(const ServerArguments& server, const SampleArguments& arguments);

}  // namespace gridsnip::command

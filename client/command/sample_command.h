#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gridsnip/client/command/arguments.h"

namespace gridsnip::command {

enum class OutputKind : uint8_t { kCrops, kArray, kSheet };

constexpr std::array<std::string_view, 3> EnumNames(OutputKind) {
  return {"crops", "array", "sheet"};
}

struct SampleArguments {
  RequestArguments request;
  Path out;
  bool show_sources = false;
  // These two are for a folder of images.
  std::optional<OutputKind> write;
  std::optional<int> jobs;
};

struct Sampled {
  int64_t regions = 0;
  std::vector<int64_t> degenerate;
  CallStats stats;
  absl::Duration call_time;
  // The names of the output files.
  std::string written;
};

// INVALID_ARGUMENT when the regions or the flags rule out that kind of output.
absl::Status CheckOutputKind(const SampleArguments& arguments, OutputKind output);

// Reads the files, calls the server and writes the output. Prints nothing.
absl::StatusOr<Sampled> SampleFiles(const Client& client, const CallOptions& call,
                                    const SampleArguments& arguments, OutputKind output);

absl::Status RunSample(const ServerArguments& server, const SampleArguments& arguments);

}  // namespace gridsnip::command

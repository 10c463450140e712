// What the command line says, and the request that it stands for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/command/files.h"

namespace gridsnip::command {

struct ServerArguments {
  std::string address{kDefaultAddress};
  std::optional<Tls> tls;
  CallOptions call;
};

struct RequestArguments {
  std::vector<Path> sources;
  std::optional<Layout> source_layout;
  // Empty, one for all, or one for each of `sources`.
  std::vector<double> scales;
  RegionKind kind = RegionKind::kGrid;
  Path regions;
  size_t first_column = 0;
  std::optional<Path> counts;
  std::optional<Path> indices;
  // Replaces `options.size`.
  std::optional<Path> sizes;
  SampleOptions options;
  ImageOptions image_options;
};

// Reads the files. What they say is for the server to judge.
absl::StatusOr<SampleRequest> ReadRequest(const RequestArguments& arguments);

// The files that the request is read from.
std::vector<Path> InputPaths(const RequestArguments& arguments);

// `failure`, with the file's name added where it speaks of one of the sources, or the regions.
absl::Status NameInput(const RequestArguments& arguments, const absl::Status& failure);

}  // namespace gridsnip::command

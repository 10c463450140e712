#include "gridsnip/client/command/sample_backward_command.h"

#include <utility>

#include "absl/time/clock.h"
#include "gridsnip/client/command/input_files.h"
#include "gridsnip/client/command/output_files.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

// In the order of the reply's gradients.
absl::StatusOr<std::vector<Path>> OutputPaths(const SampleBackwardArguments& arguments) {
  std::vector<Path> paths = arguments.source_gradients;
  if (!paths.empty() && paths.size() != arguments.forward.sources.size()) {
    return Invalid("--source-gradient names ", paths.size(), " files; expected one for each of ",
                   arguments.forward.sources.size(), " source files");
  }
  if (arguments.region_gradient) paths.push_back(*arguments.region_gradient);
  if (paths.empty()) return Invalid("expected --source-gradient, --region-gradient or both");
  std::vector<Path> inputs = InputPaths(arguments.forward);
  inputs.push_back(arguments.output_gradient);
  GRIDSNIP_RETURN_IF_ERROR(CheckArrayPaths(inputs, paths));
  return paths;
}

}  // namespace

absl::Status RunSampleBackward(const ServerArguments& server,
                               const SampleBackwardArguments& arguments) {
  GRIDSNIP_ASSIGN_OR_RETURN(const std::vector<Path> paths, OutputPaths(arguments));
  SampleBackwardRequest request = {.options = {.sources = !arguments.source_gradients.empty(),
                                               .regions = arguments.region_gradient.has_value(),
                                               .repeatable = arguments.repeatable}};
  GRIDSNIP_ASSIGN_OR_RETURN(request.forward, ReadRequest(arguments.forward));
  GRIDSNIP_ASSIGN_OR_RETURN(request.output_gradient, ReadArray(arguments.output_gradient));

  const Client client(server.address, server.tls);
  const absl::Time start = absl::Now();
  absl::StatusOr<SampleBackwardReply> reply = client.SampleBackward(request, server.call);
  if (!reply.ok()) return NameInput(arguments.forward, reply.status());
  ReportCall("Differentiated", request.forward.regions.shape[0], RegionNoun(request.forward.kind),
             reply->stats, absl::Now() - start);
  ReportDegenerate(reply->degenerate);

  std::vector<Tensor> gradients = std::move(reply->source_gradients);
  if (reply->region_gradient) gradients.push_back(*std::move(reply->region_gradient));
  GRIDSNIP_RETURN_IF_ERROR(WriteArrays(paths, gradients));
  ReportArrays(paths, gradients);
  return absl::OkStatus();
}

}  // namespace gridsnip::command

#include "gridsnip/client/command/ragged_command.h"

#include <utility>

#include "absl/time/clock.h"
#include "gridsnip/client/command/change_type.h"
#include "gridsnip/client/command/input_files.h"
#include "gridsnip/client/command/output_files.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

absl::StatusOr<Tensor> ParseDefault(const std::vector<std::string>& texts, const Tensor& values) {
  absl::StatusOr<Tensor> parsed = ParseElements(texts, values.type);
  if (!parsed.ok()) return Invalid("--default: ", parsed.status().message());
  if (texts.size() == 1 || values.shape.empty()) return parsed;
  parsed->shape.assign(values.shape.begin() + 1, values.shape.end());
  if (parsed->Check("--default").ok()) return parsed;
  return Invalid("--default has ", texts.size(), " values; expected one, or an item of shape ",
                 ShapeText(parsed->shape));
}

absl::StatusOr<RaggedToDenseRequest> ReadRaggedRequest(const RaggedArguments& arguments) {
  RaggedToDenseRequest request{.columns = arguments.columns};
  GRIDSNIP_ASSIGN_OR_RETURN(request.row_splits, ReadIntegers(arguments.row_splits));
  const std::vector<int64_t> splits = request.row_splits.Values<int64_t>();
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor values,
                            ReadItems(arguments.values, splits.empty() ? 0 : splits.back()));
  GRIDSNIP_ASSIGN_OR_RETURN(
      request.values, ChangeType(arguments.values, values, arguments.type.value_or(values.type)));
  if (!arguments.default_value.empty()) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.default_value,
                              ParseDefault(arguments.default_value, request.values));
  }
  return request;
}

}  // namespace

absl::Status RunRaggedToDense(const ServerArguments& server, const RaggedArguments& arguments) {
  std::vector<Path> paths = {arguments.out};
  if (arguments.out_lengths) paths.push_back(*arguments.out_lengths);
  GRIDSNIP_RETURN_IF_ERROR(CheckArrayPaths({arguments.values, arguments.row_splits}, paths));
  GRIDSNIP_ASSIGN_OR_RETURN(const RaggedToDenseRequest request, ReadRaggedRequest(arguments));

  const Client client(server.address, server.tls);
  const absl::Time start = absl::Now();
  GRIDSNIP_ASSIGN_OR_RETURN(const RaggedToDenseReply reply,
                            client.RaggedToDense(request, server.call));
  ReportCall("Made", request.row_splits.shape[0] - 1, "dense row", reply.stats,
             absl::Now() - start);

  std::vector<Tensor> arrays = {reply.output, reply.lengths};
  arrays.resize(paths.size());
  GRIDSNIP_RETURN_IF_ERROR(WriteArrays(paths, arrays));
  ReportArrays(paths, arrays);
  return absl::OkStatus();
}

}  // namespace gridsnip::command

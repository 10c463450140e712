#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/proto/convert.h"

namespace gridsnip::proto {

void Write(const RaggedToDenseRequest& request, v1::RaggedToDenseRequest& message) {
  Write(request.values, *message.mutable_values());
  Write(request.row_splits, *message.mutable_row_splits());
  message.set_columns(request.columns);
  WriteResultPlace(request.result, message);
  if (request.default_value) Write(*request.default_value, *message.mutable_default_value());
}

absl::StatusOr<RaggedToDenseRequest> Read(const v1::RaggedToDenseRequest& message) {
  RaggedToDenseRequest request{.columns = message.columns(), .result = Read(message.result())};
  GRIDSNIP_ASSIGN_OR_RETURN(request.values, Read("values", message.values()));
  GRIDSNIP_ASSIGN_OR_RETURN(request.row_splits, ReadIntegers("row_splits", message.row_splits()));
  if (message.has_default_value()) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.default_value,
                              Read("default_value", message.default_value()));
  }
  return request;
}

void Write(const RaggedToDenseReply& reply, v1::RaggedToDenseResponse& message) {
  Write(reply.output, *message.mutable_output());
  Write(reply.lengths, *message.mutable_lengths());
  Write(reply.stats, *message.mutable_stats());
}

absl::StatusOr<RaggedToDenseReply> Read(const v1::RaggedToDenseResponse& message) {
  RaggedToDenseReply reply{.stats = Read(message.stats())};
  GRIDSNIP_ASSIGN_OR_RETURN(reply.output, Read("output", message.output()));
  GRIDSNIP_ASSIGN_OR_RETURN(reply.lengths, ReadIntegers("lengths", message.lengths()));
  return reply;
}

}  // namespace gridsnip::proto

#include "gridsnip/client/load/exchange.h"

#include <future>
#include <string>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/convert.h"

namespace gridsnip::load {
namespace {

// The size of `value` as the one of `Messages` that it can be written to.
template <typename... Messages>
int64_t SizeAsOneOf(const auto& value) {
  const auto size_as = [&](auto&& message) -> int64_t {
    if constexpr (requires { proto::Write(value, message); }) proto::Write(value, message);
    return message.ByteSizeLong();
  };
  return (size_as(Messages()) + ...);
}

int64_t WireBytes(const auto& value) {
  return SizeAsOneOf<v1::SampleRequest, v1::SampleResponse, v1::SampleBackwardRequest,
                     v1::SampleBackwardResponse, v1::RaggedToDenseRequest,
                     v1::RaggedToDenseResponse, v1::BuildRulebookRequest, v1::BuildRulebookResponse,
                     v1::SparseConvRequest, v1::SparseConvResponse>(value);
}

absl::Status SendAlone(const Route& route, Exchange& exchange) {
  GRIDSNIP_ASSIGN_OR_RETURN(const Caller caller, Caller::Make(route, {&exchange.problem}, 1));
  exchange.request_bytes =
      std::visit([](const auto& request) { return WireBytes(request); }, caller.request(0));
  std::promise<absl::Status> promise;
  std::future<absl::Status> ended = promise.get_future();
  caller.Spoil(0);
  caller.Send(0, 0, [&exchange, promise = std::move(promise)](const auto& reply) mutable {
    if (reply.ok()) {
      exchange.output = MainOutput(*reply);
      exchange.reply_bytes = WireBytes(*reply);
    }
    promise.set_value(reply.status());
  });
  GRIDSNIP_RETURN_IF_ERROR(ended.get());
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor output, caller.WithBytes(exchange.output));
  // A private copy in one piece, which is also the quickest to compare with.
  exchange.output = {output.type, output.shape, absl::Cord(std::string(output.bytes))};
  return CheckOutput(exchange.problem, exchange.output);
}

}  // namespace

absl::StatusOr<std::vector<Exchange>> Rehearse(const Route& route, std::vector<Problem> problems) {
  std::vector<Exchange> exchanges;
  for (Problem& problem : problems) {
    GRIDSNIP_RETURN_IF_ERROR(SendAlone(route, exchanges.emplace_back(std::move(problem))));
  }
  return exchanges;
}

}  // namespace gridsnip::load

#include "gridsnip/server/rpc/admission.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::server {
namespace {

std::optional<std::string_view> Header(const grpc::CallbackServerContext& context,
                                       std::string_view name) {
  const auto found = context.client_metadata().find({name.data(), name.size()});
  if (found == context.client_metadata().end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

// Grows with each attempt, so that four retries span about two seconds. It is random, so that
// callers who were refused together do not come back together.
int RetryDelayMilliseconds(const grpc::CallbackServerContext& context) {
  int attempts = 0;
  if (!absl::SimpleAtoi(Header(context, "grpc-previous-rpc-attempts").value_or(""), &attempts)) {
    attempts = 0;
  }
  thread_local absl::InsecureBitGen random;
  return static_cast<int>(absl::Uniform(random, 25.0, 75.0) *
                          std::pow(3, std::clamp(attempts, 0, 3)));
}

}  // namespace

absl::StatusOr<std::optional<int64_t>> DeclaredBytes(const grpc::CallbackServerContext& context,
                                                     const ServerLimits& limits) {
  const std::optional<std::string_view> text = Header(context, kRequestBytesHeader);
  if (!text) return std::nullopt;
  int64_t bytes = 0;
  if (!absl::SimpleAtoi(*text, &bytes) || bytes < 0) {
    return Invalid(kRequestBytesHeader, " is \"", absl::CHexEscape(text->substr(0, 32)),
                   "\"; expected a number of bytes");
  }
  if (bytes > limits.max_request_bytes) {
    return PastLimit("the request has ", bytes, " bytes; the limit is ", limits.max_request_bytes,
                     " (--max-request-bytes)");
  }
  return bytes;
}

absl::Status CheckDeclared(int64_t bytes, std::optional<int64_t> declared) {
  if (!declared || bytes <= *declared) return absl::OkStatus();
  return Invalid("the request has ", bytes, " bytes; expected at most the ", *declared, " that ",
                 kRequestBytesHeader, " declares");
}

absl::StatusOr<Claim> Admit(Resources& resources, Caller& caller, int64_t request_bytes) {
  const ServerLimits& limits = resources.options.limits;
  const int64_t bytes = kCallBytes + request_bytes;
  GRIDSNIP_RETURN_IF_ERROR(CheckCouldFit(limits, bytes));
  // The upper half is for the pixels and replies of calls that are already in. Without it, an
  // overloaded server would read many requests and have room to run none. What the caller holds
  // counts twice, so it leaves as much to the others as it takes.
  Allowance& own = caller.memory;
  if (resources.memory->in_use() + own.charged() + own.Charge(bytes) > limits.memory_bytes / 2) {
    return NoRoom(limits);
  }
  std::optional<Claim> claim = own.TryClaim(bytes);
  if (!claim) return NoRoom(limits);
  return *std::move(claim);
}

absl::StatusOr<Claim> AdmitUnread(Resources& resources, Caller& caller, int64_t request_bytes) {
  // Planning explains what is too large to be staged.
  const bool could_be_staged =
      kCallBytes + 2 * request_bytes <= resources.options.limits.memory_bytes;
  return Admit(resources, caller, could_be_staged ? 2 * request_bytes : request_bytes);
}

absl::Status CheckCouldFit(const ServerLimits& limits, int64_t bytes) {
  if (bytes <= limits.memory_bytes) return absl::OkStatus();
  return PastLimit("the request needs ", bytes, " bytes of memory; the limit is ",
                   limits.memory_bytes, " (--memory-bytes)");
}

absl::Status NoRoom(const ServerLimits& limits) {
  return absl::UnavailableError(
      absl::StrCat("the server is busy: other calls hold too much of its ", limits.memory_bytes,
                   " bytes of memory (--memory-bytes); try again"));
}

void CountFailure(Resources& resources, const Method& method, const absl::Status& status) {
  resources.metrics.RecordFailure(IndexOf(method), status.code());
  if (absl::IsUnavailable(status)) ++resources.refusals;
  if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) ++resources.abandoned;
}

grpc::Status FinalStatus(grpc::CallbackServerContext& context, const absl::Status& status) {
  if (absl::IsUnavailable(status)) {
    context.AddTrailingMetadata("grpc-retry-pushback-ms",
                                absl::StrCat(RetryDelayMilliseconds(context)));
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace gridsnip::server

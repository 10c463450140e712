#include "gridsnip/tests/soak/session.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/tests/e2e/raw_call.h"
#include "gridsnip/tests/e2e/tcp_relay.h"
#include "gridsnip/tests/soak/bad_requests.h"

namespace gridsnip::soak {
namespace {

using load::Caller;
using load::Exchange;
using load::Random;
using load::Route;
using testing::RawCall;

constexpr int kProblems = 4;

Route DrawRoute(const std::string& address, Random& random) {
  return {.address = address,
          .transport = static_cast<load::Transport>(random() % 2),
          .inputs = static_cast<Storage>(random() % 3),
          .outputs = static_cast<Storage>(random() % 3)};
}

bool SendsFile(const load::Problem* problem) {
  const auto* sample = std::get_if<SampleRequest>(&problem->request);
  return sample != nullptr && std::holds_alternative<EncodedImage>(sample->sources[0].content);
}

// From 50 microseconds to 20 milliseconds, so that it ends in every stage of a call.
absl::Duration DrawMoment(Random& random) {
  return absl::Microseconds(50) * std::pow(400, std::uniform_real_distribution()(random));
}

std::future<absl::StatusOr<Tensor>> Send(const Caller& caller, int slot, size_t problem) {
  std::promise<absl::StatusOr<Tensor>> promise;
  auto output = promise.get_future();
  caller.Send(slot, problem, [promise = std::move(promise)](const auto& reply) mutable {
    if (!reply.ok()) return promise.set_value(reply.status());
    promise.set_value(load::MainOutput(*reply));
  });
  return output;
}

}  // namespace

absl::StatusOr<Session> Session::Open(const Target& target, Counts& counts, uint64_t seed) {
  Random random(seed);
  Route route = DrawRoute(random() % 2 == 0 ? target.tcp_address : target.unix_address, random);
  std::vector<const Exchange*> exchanges;
  std::vector<const load::Problem*> problems;
  for (int i = 0; i < kProblems; ++i) {
    exchanges.push_back(&target.exchanges[random() % target.exchanges.size()]);
    problems.push_back(&exchanges.back()->problem);
  }
  // A file cannot lie in a shared buffer.
  if (route.inputs == Storage::kShared && std::ranges::any_of(problems, SendsFile)) {
    route.inputs = Storage::kInline;
  }
  // A call that was given up may still write its shared result, so hurried ones have other slots.
  GRIDSNIP_ASSIGN_OR_RETURN(Caller caller, Caller::Make(route, problems, 2 * kProblems));
  return Session(target, counts, random, std::move(route), std::move(exchanges), std::move(caller));
}

Session::Session(const Target& target, Counts& counts, Random random, Route route,
                 std::vector<const Exchange*> exchanges, Caller caller)
    : target_(target),
      counts_(counts),
      random_(random),
      route_(std::move(route)),
      exchanges_(std::move(exchanges)),
      caller_(std::move(caller)),
      careless_(route_.address) {
  if (route_.transport == load::Transport::kStream) careless_ = careless_.Streaming();
}

absl::Status Session::Step() {
  for (int slot = 0; slot < kProblems; ++slot) caller_.Spoil(slot);
  Pending outputs = SendAll(caller_, 0);
  absl::Status status = CauseTrouble();
  for (int i = 0; i < kProblems; ++i) {
    status.Update(Check(caller_, *exchanges_[i], outputs[i].get()));
  }
  return status;
}

absl::Status Session::CauseTrouble() {
  const uint64_t kind = random_() % 8;
  if (kind < 3) return Hurry();
  if (kind == 3) return Disconnect();
  if (kind < 6) {
    Cancel();
    return absl::OkStatus();
  }
  ++counts_.refused;
  return SendBadRequest(careless_, route_.address, random_());
}

absl::Status Session::Hurry() {
  Pending outputs = SendAll(caller_.WithTimeout(DrawMoment(random_)), kProblems);
  absl::Status status;
  for (int i = 0; i < kProblems; ++i) {
    const absl::StatusOr<Tensor> output = outputs[i].get();
    if (absl::IsDeadlineExceeded(output.status())) {
      ++counts_.expired;
    } else if (!output.ok() || route_.outputs != Storage::kShared) {
      status.Update(Check(caller_, *exchanges_[i], output));
    }
  }
  return status;
}

// Leaves a call before its request, while it runs, or with its reply unread.
void Session::Cancel() {
  const load::Request& request = caller_.request(random_() % kProblems);
  const auto* sample = std::get_if<SampleRequest>(&request);
  std::string message;
  RawCall::Options options;
  if (sample != nullptr) {
    SampleRequest with_inline_result = *sample;
    with_inline_result.result = {};
    message = testing::Serialize(with_inline_result);
  } else if (random_() % 2 == 0) {
    options.method = testing::kStreamMethod;
  }
  if (random_() % 2 == 0) options.declared_bytes = absl::StrCat(message.size() + 100'000);
  RawCall call(route_.address, options);
  if (sample != nullptr) call.Send(message);
  absl::SleepFor(DrawMoment(random_));
  ++counts_.cancelled;
}

// The client connects again by itself, so the call must succeed.
absl::Status Session::Disconnect() {
  const std::string& address = target_.tcp_address;
  testing::TcpRelay relay(address);
  Route route = route_;
  route.address = relay.address();
  // The first attempt could write a shared result while that of the second is checked.
  if (route.outputs == Storage::kShared) route.outputs = Storage::kInline;
  const Exchange& exchange = *exchanges_[random_() % kProblems];
  GRIDSNIP_ASSIGN_OR_RETURN(const Caller caller, Caller::Make(route, {&exchange.problem}, 1));
  const int64_t up = route.inputs == Storage::kInline ? exchange.request_bytes : 0;
  relay.CutAfter(random_() % (up + exchange.reply_bytes));
  const absl::Status status = Check(caller, exchange, Send(caller, 0, 0).get());
  counts_.cut += relay.cuts();
  return status;
}

Session::Pending Session::SendAll(const Caller& caller, int first_slot) const {
  Pending outputs;
  for (int i = 0; i < kProblems; ++i) outputs.push_back(Send(caller, first_slot + i, i));
  return outputs;
}

absl::Status Session::Check(const Caller& caller, const Exchange& exchange,
                            const absl::StatusOr<Tensor>& output) const {
  const absl::StatusOr<Tensor> values = output.ok() ? caller.WithBytes(*output) : output;
  if (!values.ok()) {
    return absl::InternalError(
        absl::StrCat(exchange.problem.name, " failed: ", values.status().ToString()));
  }
  ++counts_.checked;
  const Tensor& known = exchange.output;
  if (values->shape == known.shape && values->bytes == known.bytes) return absl::OkStatus();
  return load::CheckOutput(exchange.problem, *values);
}

}  // namespace gridsnip::soak

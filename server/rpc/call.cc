#include "gridsnip/server/rpc/call.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/rpc/transfer_timer.h"

namespace gridsnip::server {
namespace {

// About what gRPC and this file allocate for any call.
constexpr int64_t kCallBytes = 16 << 10;
// A smaller message may be planned on gRPC's thread, and holds too little for its transfer to be
// timed.
constexpr int64_t kSmallMessageBytes = 64 << 10;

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

// The steps run in order, one at a time, on whichever thread ended the last. Each hands the call on
// or finishes it as its last act, for it may be deleted from then on. Only OnCancel runs alongside.
class Call final : public grpc::ServerGenericBidiReactor, public Submission {
 public:
  Call(Resources& resources, const Method& method, grpc::CallbackServerContext& context)
      : resources_(resources), method_(method), context_(context) {
    ++resources_.requests;
    deadline = absl::FromChrono(context.deadline());
  }

  void Admit() {
    if (const auto declared = Header(context_, kRequestBytesHeader)) {
      if (const absl::Status status = AdmitSized(*declared); !status.ok()) return Fail(status);
      return Read();
    }
    resources_.turns->Wait(1, cancelled, [this](std::optional<Reservation> turn) {
      if (!turn) return Fail(AbandonedStatus(*this));
      turn_ = *std::move(turn);
      Read();
    });
  }

 private:
  absl::Status AdmitSized(std::string_view text) {
    int64_t bytes = 0;
    if (!absl::SimpleAtoi(text, &bytes) || bytes < 0) {
      return Invalid(kRequestBytesHeader, " is \"", absl::CHexEscape(text.substr(0, 32)),
                     "\"; expected a number of bytes");
    }
    if (bytes > limits().max_request_bytes) {
      return PastLimit("the request has ", bytes, " bytes; the limit is ",
                       limits().max_request_bytes, " (--max-request-bytes)");
    }
    GRIDSNIP_RETURN_IF_ERROR(CheckCouldFit(kCallBytes + bytes));
    // The upper half is for the pixels and replies of calls that are already in. Without it, an
    // overloaded server would read many requests and have room to run none.
    Budget& memory = *resources_.memory;
    if (memory.in_use() > memory.capacity() / 2) return NoRoom();
    std::optional<Reservation> reservation = memory.TryReserve(kCallBytes + bytes);
    if (!reservation) return NoRoom();
    memory_ = *std::move(reservation);
    declared_bytes_ = bytes;
    return absl::OkStatus();
  }

  void Read() {
    if (!declared_bytes_ || *declared_bytes_ > kSmallMessageBytes) TimeTransfer();
    StartRead(&message_);
  }

  void OnReadDone(bool ok) override {
    timer_.reset();
    received_ = absl::Now();
    if (!ok) {
      return Fail(context_.IsCancelled() ? AbandonedStatus(*this)
                                         : Invalid("the call has no request"));
    }
    request_bytes_ = message_.Length();
    if (request_bytes_ > declared_bytes_.value_or(request_bytes_)) {
      return Fail(Invalid("the request has ", request_bytes_, " bytes; expected at most the ",
                          *declared_bytes_, " that ", kRequestBytesHeader, " declares"));
    }
    Continue(&Call::Plan, /*quick=*/method_.plans_quickly && request_bytes_ <= kSmallMessageBytes);
  }

  void Plan() {
    if (Abandoned(absl::Now())) return Fail(AbandonedStatus(*this));
    absl::StatusOr<std::unique_ptr<Operation>> planned = method_.plan(message_, limits());
    if (!planned.ok()) return Fail(planned.status());
    operation_ = *std::move(planned);

    const int64_t needed = StagedBytes() + request_bytes_ + operation_->staging().scratch_bytes();
    if (const absl::Status status = CheckCouldFit(needed); !status.ok()) return Fail(status);
    if (declared_bytes_) {
      // It holds memory, so it must not wait for more.
      if (!memory_.TryGrowTo(needed)) return Fail(NoRoom());
    } else if (std::optional<Reservation> memory = resources_.memory->TryReserve(needed)) {
      memory_ = *std::move(memory);
    } else {
      return resources_.memory->Wait(needed, cancelled, [this](std::optional<Reservation> granted) {
        if (granted) memory_ = *std::move(granted);
        // This may be deep inside gRPC, which has just let go of a reply.
        Continue(&Call::Stage, /*quick=*/false);
      });
    }
    Continue(&Call::Stage, /*quick=*/on_worker_ || operation_->staging().IsQuick());
  }

  void Stage() {
    turn_ = {};
    if (Abandoned(absl::Now())) return Fail(AbandonedStatus(*this));
    absl::StatusOr<Buffer> input = resources_.engine.TakeInput(operation_->sizes().input_bytes);
    if (!input.ok()) return Fail(input.status());
    if (const absl::Status status = operation_->staging().WriteTo(input->get()); !status.ok()) {
      input->reset();
      return Fail(status);
    }
    memory_.ShrinkTo(StagedBytes());
    prepared_ = absl::Now();
    resources_.engine.Submit(*this, *operation_, *std::move(input));
  }

  void OnResult(absl::StatusOr<JobResult> result) override {
    if (!result.ok()) return Fail(result.status());
    const int64_t bytes = operation_->sizes().output_bytes;
    memory_.ShrinkTo(kCallBytes + operation_->BookkeepingBytes() + bytes);
    const std::string_view view(reinterpret_cast<const char*>(result->output.get()), bytes);
    // The buffer goes back before its reservation does, so that the next call finds it.
    const absl::Cord output = absl::MakeCordFromExternal(
        view, [buffer = std::move(result->output), memory = std::move(memory_)]() mutable {
          buffer.reset();
        });
    CallStats stats{.device = resources_.engine.device().description().name,
                    .batch_size = result->batch_size,
                    .receive = received_ - arrived_,
                    .prepare = prepared_ - received_,
                    .queue = result->started - prepared_,
                    .run = result->ended - result->started};
    const grpc::Status status = method_.reply(*operation_, output, std::move(stats), message_);
    if (!status.ok()) return Fail(absl::InternalError(status.error_message()));
    operation_.reset();
    if (bytes > kSmallMessageBytes) TimeTransfer();
    StartWriteAndFinish(&message_, {}, grpc::Status::OK);
  }

  void OnCancel() override {
    cancelled = true;
    if (Header(context_, kRequestBytesHeader)) return;  // It never waits.
    resources_.turns->DropCancelled();
    resources_.memory->DropCancelled();
  }

  void OnDone() override { delete this; }

  // Sends no initial metadata, which would stop gRPC's clients from retrying.
  void Fail(const absl::Status& status) {
    if (absl::IsUnavailable(status)) {
      ++resources_.refusals;
      context_.AddTrailingMetadata("grpc-retry-pushback-ms",
                                   absl::StrCat(RetryDelayMilliseconds(context_)));
    } else if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) {
      ++resources_.abandoned;
    }
    message_.Clear();
    operation_.reset();
    memory_ = {};
    turn_ = {};
    Finish({static_cast<grpc::StatusCode>(status.code()), std::string(status.message())});
  }

  void Continue(void (Call::*step)(), bool quick) {
    if (quick) return (this->*step)();
    on_worker_ = true;
    resources_.workers.enqueue([this, step] { (this->*step)(); });
  }

  void TimeTransfer() {
    timer_.emplace(context_, absl::Seconds(resources_.options.transfer_seconds));
  }

  // What the call holds from when its request is gone until it has run.
  [[nodiscard]] int64_t StagedBytes() const {
    const Job::Sizes sizes = operation_->sizes();
    return kCallBytes + operation_->BookkeepingBytes() + sizes.input_bytes + sizes.output_bytes +
           sizes.cpu_workspace_bytes;
  }

  [[nodiscard]] absl::Status CheckCouldFit(int64_t bytes) const {
    if (bytes <= limits().memory_bytes) return absl::OkStatus();
    return PastLimit("the request needs ", bytes, " bytes of memory; the limit is ",
                     limits().memory_bytes, " (--memory-bytes)");
  }

  [[nodiscard]] absl::Status NoRoom() const {
    return absl::UnavailableError(
        absl::StrCat("the server is busy: other calls hold too much of its ", limits().memory_bytes,
                     " bytes of memory (--memory-bytes); try again"));
  }

  [[nodiscard]] const ServerLimits& limits() const { return resources_.options.limits; }

  Resources& resources_;
  const Method& method_;
  grpc::CallbackServerContext& context_;
  Reservation turn_;
  Reservation memory_;
  std::optional<int64_t> declared_bytes_;
  int64_t request_bytes_ = 0;
  // The request, and later the reply.
  grpc::ByteBuffer message_;
  std::unique_ptr<Operation> operation_;
  std::optional<TransferTimer> timer_;
  bool on_worker_ = false;
  const absl::Time arrived_ = absl::Now();
  absl::Time received_;
  absl::Time prepared_;
};

}  // namespace

grpc::ServerGenericBidiReactor* StartCall(Resources& resources, const Method& method,
                                          grpc::CallbackServerContext& context) {
  auto* call = new Call(resources, method, context);
  call->Admit();
  return call;
}

}  // namespace gridsnip::server

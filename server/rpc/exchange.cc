#include "gridsnip/server/rpc/exchange.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/rpc/admission.h"
#include "gridsnip/server/rpc/places.h"

namespace gridsnip::server {
namespace {

constexpr int64_t kHugeRequestsInBudget = 32;

}  // namespace

Exchange::Exchange(Resources& resources, const Method& method, std::shared_ptr<Caller> caller)
    : resources_(resources), caller_(std::move(caller)), method_(method) {
  flow = &caller_->flow;
  ++resources_.requests;
}

void Exchange::Begin() {
  received_ = absl::Now();
  request_bytes_ = message_.Length();
  Continue(&Exchange::Parse, /*quick=*/request_bytes_ <= kSmallMessageBytes);
}

void Exchange::Parse() {
  handler_ = method_.make_handler();
  if (const absl::Status status = handler_->Parse(message_, envelope_); !status.ok())
    return Fail(status);
  deadline = std::min(deadline, received_ + envelope_.timeout);
  const absl::StatusOr<HostCopies> copies = Locate(*handler_, resources_);
  if (!copies.ok()) return Fail(copies.status());
  copies_to_host_ = copies->tensors > 0;
  request_bytes_ += copies->bytes;
  Continue(&Exchange::Plan, /*quick=*/method_.plans_quickly && !copies_to_host_);
}

void Exchange::Plan() {
  if (Abandoned(absl::Now())) return Fail(AbandonedStatus(*this));
  const auto plan = [&] {
    if (copies_to_host_) {
      GRIDSNIP_RETURN_IF_ERROR(GrowTo(kCallBytes + request_bytes_));
      GRIDSNIP_RETURN_IF_ERROR(CopyToHost(*handler_, resources_.engine));
    }
    const Device::Description& device = resources_.engine.device().description();
    Staging& staging = handler_->operation().staging();
    staging.DecodeJpegsWith(device.jpeg_decoder.get());
    staging.ReserveWith(
        [this](int64_t bytes) { return GrowTo(kCallBytes + request_bytes_ + bytes); });
    return handler_->Plan(limits());
  };
  if (const absl::Status status = plan(); !status.ok()) return Fail(status);

  const Staging& staging = handler_->operation().staging();
  const int64_t needed = StagedBytes() + request_bytes_ + staging.scratch_bytes();
  // One that holds memory must not wait for more.
  const bool may_wait = memory_.amount() == 0;
  // Such a one was read outside the budget. It leaves room there for the next, if as large.
  const int64_t unread =
      may_wait && IsHuge() ? resources_.options.unsized_reads * request_bytes_ : 0;
  const int64_t room = std::max(needed, std::min(needed + unread, limits().memory_bytes / 2));
  if (const absl::Status status = GrowTo(room); !status.ok()) {
    if (!may_wait || !absl::IsUnavailable(status)) return Fail(status);
    return caller_->memory.Wait(room, cancelled, [this, needed](std::optional<Claim> granted) {
      if (granted) memory_ = *std::move(granted);
      memory_.ShrinkTo(needed);
      // This may be deep inside gRPC, which has just let go of a reply.
      on_worker_ = false;
      Continue(&Exchange::Stage, /*quick=*/false);
    });
  }
  if (may_wait) memory_.ShrinkTo(needed);
  OnSized(needed);
  Continue(&Exchange::Stage, /*quick=*/staging.IsQuick());
}

void Exchange::Stage() {
  // The next request is unbudgeted while it is read, so it waits for a huge one's bytes to go.
  if (!IsHuge()) turn_ = {};
  if (Abandoned(absl::Now())) return Fail(AbandonedStatus(*this));
  Operation& operation = handler_->operation();
  auto delivery = Delivery::Prepare(handler_->result_place(), operation, resources_);
  if (!delivery.ok()) return Fail(delivery.status());
  delivery_ = *std::move(delivery);

  Staging& staging = operation.staging();
  Engine& engine = resources_.engine;
  if (const absl::Status status = staging.Allocate(engine.device().description()); !status.ok()) {
    return Fail(engine.Diagnose(status));
  }
  if (const absl::Status status = staging.Write(); !status.ok()) return Fail(status);
  turn_ = {};
  staging.DecodeOnGpu([this](const absl::Status& decoded) { Submit(decoded); });
}

void Exchange::Submit(const absl::Status& decoded) {
  if (absl::IsInvalidArgument(decoded)) return Fail(decoded);
  if (!decoded.ok()) return Fail(resources_.engine.Diagnose(decoded));
  // The heap keeps what the message took, so a queue of huge requests would outgrow the budget.
  if (!IsHuge()) memory_.ShrinkTo(StagedBytes());
  prepared_ = absl::Now();
  Operation& operation = handler_->operation();
  resources_.engine.Submit(*this,
                           {&operation, operation.staging().TakeBlocks(), delivery_->output()});
}

void Exchange::OnResult(absl::StatusOr<JobResult> result) {
  if (!result.ok()) return Fail(result.status());
  if (result->batch_size == 1) return Reply(*std::move(result));
  // Sending a reply takes longer than a small job does, so a batch's are sent side by side.
  // The server may be gone before `Run` returns, hence the copy.
  auto(resources_.grpc_threads)->Run([this, result = *std::move(result)] mutable {
    Reply(std::move(result));
  });
}

void Exchange::Reply(JobResult result) {
  // Nobody would learn the handle.
  if (handler_->result_place().storage == Storage::kResident && Abandoned(result.ended)) {
    result.output = {};
    return Fail(AbandonedStatus(*this));
  }
  memory_.ShrinkTo(kCallBytes + handler_->operation().BookkeepingBytes() + result.output.bytes);
  delivery_->Receive(std::exchange(result.output, {}), std::move(memory_));
  const CallStats stats{.device = resources_.engine.device().description().name,
                        .batch_size = result.batch_size,
                        .receive = received_ - arrived_,
                        .prepare = prepared_ - received_,
                        .queue = result.started - prepared_,
                        .run = result.ended - result.started};
  const absl::Status status = handler_->Reply(*delivery_, stats, envelope_, message_);
  if (!status.ok()) return Fail(status);
  resources_.metrics.RecordReply(IndexOf(method_), stats);
  handler_.reset();
  delivery_.reset();
  OnReply();
}

void Exchange::Fail(const absl::Status& status) {
  CountFailure(resources_, method_, status);
  message_.Clear();
  handler_.reset();
  delivery_.reset();
  memory_ = {};
  turn_ = {};
  OnFailure(status);
}

void Exchange::Continue(void (Exchange::*step)(), bool quick) {
  if (quick || on_worker_) return (this->*step)();
  on_worker_ = true;
  // A cancelled call is dropped by its next step.
  static constexpr std::atomic<bool> kNever = false;
  caller_->steps->Wait(1, kNever, [this, step](std::optional<Reservation> place) {
    resources_.workers.enqueue([this, step, place = std::move(place)] { (this->*step)(); });
  });
}

absl::Status Exchange::GrowTo(int64_t bytes) {
  GRIDSNIP_RETURN_IF_ERROR(CheckCouldFit(limits(), bytes));
  if (memory_.amount() > 0) return memory_.TryGrowTo(bytes) ? absl::OkStatus() : NoRoom(limits());
  std::optional<Claim> memory = caller_->memory.TryClaim(bytes);
  if (!memory) return NoRoom(limits());
  memory_ = *std::move(memory);
  return absl::OkStatus();
}

bool Exchange::IsHuge() const {
  return request_bytes_ >= limits().memory_bytes / kHugeRequestsInBudget;
}

int64_t Exchange::StagedBytes() const {
  const Operation& operation = handler_->operation();
  const Job::Sizes sizes = operation.sizes();
  return kCallBytes + operation.BookkeepingBytes() + sizes.input_bytes + sizes.output_bytes +
         sizes.cpu_workspace_bytes;
}

}  // namespace gridsnip::server

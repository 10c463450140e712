#include "gridsnip/server/rpc/call.h"

#include <optional>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/rpc/admission.h"
#include "gridsnip/server/rpc/exchange.h"
#include "gridsnip/server/rpc/linger.h"
#include "gridsnip/server/rpc/transfer_timer.h"

namespace gridsnip::server {
namespace {

// Only OnCancel runs alongside the steps of the exchange.
class Call final : public grpc::ServerGenericBidiReactor, public Exchange {
 public:
  Call(Resources& resources, const Method& method, grpc::CallbackServerContext& context)
      : Exchange(resources, method, resources.callers.Find(context.peer())), context_(context) {
    deadline = absl::FromChrono(context.deadline());
  }

  void Start() {
    const auto declared = DeclaredBytes(context_, resources_.options.limits);
    if (!declared.ok()) return Fail(declared.status());
    declared_bytes_ = *declared;
    if (declared_bytes_) {
      absl::StatusOr<Claim> memory = AdmitUnread(resources_, *caller_, *declared_bytes_);
      if (!memory.ok()) return Fail(memory.status());
      memory_ = *std::move(memory);
      return Read();
    }
    std::optional<Claim> seat = caller_->seats.TryClaim(1);
    if (!seat) return Fail(NoRoom(resources_.options.limits));
    seat_ = *std::move(seat);
    caller_->turns.Wait(1, cancelled, [this](std::optional<Claim> turn) {
      seat_ = {};
      if (!turn) return Fail(AbandonedStatus(*this));
      turn_ = *std::move(turn);
      Read();
    });
  }

 private:
  void Read() {
    if (!declared_bytes_ || *declared_bytes_ > kSmallMessageBytes) TimeTransfer();
    StartRead(&message_);
  }

  void OnReadDone(bool ok) override {
    timer_.reset();
    if (!ok) {
      return Fail(context_.IsCancelled() ? AbandonedStatus(*this)
                                         : Invalid("the call has no request"));
    }
    const absl::Status status = CheckDeclared(message_.Length(), declared_bytes_);
    status.ok() ? Begin() : Fail(status);
  }

  void OnReply() override {
    if (message_.Length() <= kSmallMessageBytes && !resources_.IsStopping()) {
      return StartWriteAndFinish(&message_, {}, grpc::Status::OK);
    }
    TimeTransfer();
    StartWrite(&message_);
  }

  // A write fails only once the call has ended, and then no status is sent.
  void OnWriteDone(bool ok) override {
    timer_.reset();
    message_.Clear();
    linger_.OnWriteDone(ok);
    linger_.Finish(*this, grpc::Status::OK);
  }

  // Sends no initial metadata, which would stop gRPC's clients from retrying.
  void OnFailure(const absl::Status& status) override { Finish(FinalStatus(context_, status)); }

  void OnCancel() override {
    cancelled = true;
    if (declared_bytes_) return;  // It never waits.
    caller_->turns.DropCancelled();
    caller_->memory.DropCancelled();
  }

  void OnDone() override { delete this; }

  void TimeTransfer() {
    timer_.emplace(context_, absl::Seconds(resources_.options.transfer_seconds));
  }

  grpc::CallbackServerContext& context_;
  // Set before gRPC has the reactor, and so before any OnCancel.
  std::optional<int64_t> declared_bytes_;
  Claim seat_;
  std::optional<TransferTimer> timer_;
  Linger linger_{resources_, context_};
};

}  // namespace

grpc::ServerGenericBidiReactor* StartCall(Resources& resources, const Method& method,
                                          grpc::CallbackServerContext& context) {
  auto* call = new Call(resources, method, context);
  call->Start();
  return call;
}

}  // namespace gridsnip::server

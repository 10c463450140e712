#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "gridsnip/server/rpc/delivery.h"
#include "gridsnip/server/rpc/methods.h"
#include "gridsnip/server/rpc/resources.h"
#include "grpcpp/support/byte_buffer.h"

namespace gridsnip::server {

// Takes one request from its bytes to those of its reply, for a unary call or a stream.
//
// The steps run in order, one at a time, on whichever thread ended the last. Each hands the
// exchange on or ends it as its last act, for it may be deleted from then on.
class Exchange : public Submission {
 protected:
  Exchange(Resources& resources, const Method& method, std::shared_ptr<Caller> caller);

  // `message_` holds the request.
  void Begin();
  // Ends it, with nothing held any more.
  void Fail(const absl::Status& status);

  // The most memory that it will hold is now known.
  virtual void OnSized(int64_t /*bytes*/) {}
  // Exactly one of these two is called. `message_` holds the reply.
  virtual void OnReply() = 0;
  virtual void OnFailure(const absl::Status& status) = 0;

  Resources& resources_;
  const std::shared_ptr<Caller> caller_;
  // An exchange begins with one of the two: the room for its request, or a turn to wait for room.
  Claim memory_;
  Claim turn_;
  grpc::ByteBuffer message_;
  Envelope envelope_;

 private:
  void Parse();
  void Plan();
  void Stage();
  void Submit(const absl::Status& decoded);
  void OnResult(absl::StatusOr<JobResult> result) final;
  void Reply(JobResult result);

  void Continue(void (Exchange::*step)(), bool quick);
  // Without waiting.
  absl::Status GrowTo(int64_t bytes);
  // Whether its request takes a notable share of the budget.
  [[nodiscard]] bool IsHuge() const;
  // What it holds from when its request is gone until it has run, unless that is huge.
  [[nodiscard]] int64_t StagedBytes() const;
  [[nodiscard]] const ServerLimits& limits() const { return resources_.options.limits; }

  const Method& method_;
  std::unique_ptr<Handler> handler_;
  std::unique_ptr<Delivery> delivery_;
  // Of the message, and of the tensors that were copied to the host for it.
  int64_t request_bytes_ = 0;
  bool copies_to_host_ = false;
  bool on_worker_ = false;
  const absl::Time arrived_ = absl::Now();
  absl::Time received_;
  absl::Time prepared_;
};

}  // namespace gridsnip::server

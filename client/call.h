#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/connection.h"
#include "gridsnip/proto/convert.h"

namespace gridsnip::client {

// A request from when it is made until its callback, however often it is sent. It keeps the
// request's resident tensors and shared buffers alive. Each `&&` method hands it on or ends it.
template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
class Call {
 public:
  using Callback = Client::Callback<Reply>;

  Call(std::shared_ptr<Connection> connection, const Request& request, const CallOptions& options,
       Callback done);

  // Makes a call, and sends it.
  static void Start(std::shared_ptr<Connection> connection, const Request& request,
                    const CallOptions& options, Callback done) {
    Call(std::move(connection), request, options, std::move(done)).Send(request);
  }

  // As a unary call, which gRPC retries after UNAVAILABLE.
  void Send(const WireRequest& message) &&;
  // `sent` got NOT_FOUND. It is sent again if an uploaded tensor was lost and can be replaced.
  void Recover(absl::Status not_found, WireRequest sent) &&;
  // The reply, whose tensors own their places.
  [[nodiscard]] absl::StatusOr<Reply> Read(const WireResponse& response) const;
  void Finish(absl::StatusOr<Reply> reply) &&;

  [[nodiscard]] absl::Time deadline() const { return deadline_; }

 private:
  // Of the request's tensor number `index`.
  struct Held {
    int64_t index;
    std::shared_ptr<const Place> place;
  };

  void Send(const Request& request) &&;
  void OnReply(absl::Status status, grpc::ByteBuffer& sent, grpc::ByteBuffer& received) &&;

  std::shared_ptr<Connection> connection_;
  absl::InlinedVector<Held, 4> held_;
  ResultPlace result_;
  absl::Time deadline_;
  int rounds_ = 0;
  Callback done_;
};

using SampleCall = Call<SampleRequest, SampleReply, v1::SampleRequest, v1::SampleResponse>;
using SampleBackwardCall = Call<SampleBackwardRequest, SampleBackwardReply,
                                v1::SampleBackwardRequest, v1::SampleBackwardResponse>;
using RaggedToDenseCall = Call<RaggedToDenseRequest, RaggedToDenseReply, v1::RaggedToDenseRequest,
                               v1::RaggedToDenseResponse>;
using BuildRulebookCall = Call<BuildRulebookRequest, BuildRulebookReply, v1::BuildRulebookRequest,
                               v1::BuildRulebookResponse>;
using SparseConvCall =
    Call<SparseConvRequest, SparseConvReply, v1::SparseConvRequest, v1::SparseConvResponse>;
using CopyCall = Call<CopyRequest, CopyReply, v1::CopyRequest, v1::CopyResponse>;

}  // namespace gridsnip::client

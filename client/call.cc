#include "gridsnip/client/call.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "gridsnip/client/mapping.h"
#include "gridsnip/client/resident.h"
#include "gridsnip/client/wire.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/request_tensors.h"

namespace gridsnip::client {
namespace {

constexpr int kMostRounds = 3;

// Each method takes the message that is named after it.
template <typename WireRequest>
const std::string& PathFor() {
  static const absl::NoDestructor<std::string> path(
      MethodPath(absl::StripSuffix(WireRequest::descriptor()->name(), "Request")));
  return *path;
}

// Those of a reply's tensors that go where the request's `result` says.
using ResultVisitor = absl::FunctionRef<void(Tensor&)>;

void ForEachResult(SampleReply& reply, ResultVisitor visit) { visit(reply.output); }

void ForEachResult(SampleBackwardReply& reply, ResultVisitor visit) {
  for (Tensor& gradient : reply.source_gradients) visit(gradient);
  if (reply.region_gradient) visit(*reply.region_gradient);
}

void ForEachResult(RaggedToDenseReply& reply, ResultVisitor visit) { visit(reply.output); }

void ForEachResult(BuildRulebookReply& reply, ResultVisitor visit) {
  visit(reply.neighbours);
  visit(reply.output_voxels.coordinates);
}

void ForEachResult(SparseConvReply& reply, ResultVisitor visit) {
  visit(reply.output);
  if (reply.output_voxels) visit(reply.output_voxels->coordinates);
}

void ForEachResult(CopyReply& reply, ResultVisitor visit) { visit(reply.tensor); }

// Replaces the bare place of a result by one that keeps it alive.
absl::Status Own(Tensor& tensor, const std::shared_ptr<Connection>& connection,
                 const ResultPlace& asked) {
  if (tensor.place == nullptr) return absl::OkStatus();
  if (tensor.place->storage() == Storage::kResident) {
    tensor.place = std::make_shared<Resident>(connection, tensor.place->id());
  } else if (const auto* start = dynamic_cast<const SharedPlace*>(asked.start.get())) {
    GRIDSNIP_ASSIGN_OR_RETURN(tensor, start->mapping().View(tensor.type, std::move(tensor.shape),
                                                            tensor.place->offset()));
  }
  return absl::OkStatus();
}

// Visits each tensor that has a place, with its number among all of the request's.
void ForEachPlaced(auto& request, absl::FunctionRef<void(int64_t, Tensor&)> visit) {
  int64_t index = 0;
  proto::ForEachTensor(request, [&](std::string_view, Tensor& tensor, proto::TensorUse) {
    if (tensor.place != nullptr) visit(index, tensor);
    ++index;
  });
}

}  // namespace

template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
Call<Request, Reply, WireRequest, WireResponse>::Call(std::shared_ptr<Connection> connection,
                                                      const Request& request,
                                                      const CallOptions& options, Callback done)
    : connection_(std::move(connection)),
      result_(request.result),
      deadline_(absl::Now() + options.timeout),
      done_(std::move(done)) {
  // It is only read.
  ForEachPlaced(const_cast<Request&>(request), [&](int64_t index, const Tensor& tensor) {
    held_.push_back({index, tensor.place});
  });
}

template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
void Call<Request, Reply, WireRequest, WireResponse>::Send(const Request& request) && {
  Scratch<WireRequest> message;
  proto::Write(request, *message);
  std::move(*this).Send(*message);
}

template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
void Call<Request, Reply, WireRequest, WireResponse>::Send(const WireRequest& message) && {
  const Routing routing = held_.empty() && result_.storage == Storage::kInline
                              ? Routing::kAnyReplica
                              : Routing::kOwnReplica;
  // The call may end on another thread, and take the connection with it, before this returns.
  const std::shared_ptr<Channel> channel = connection_->channel();
  const absl::Time deadline = deadline_;
  channel->Call(PathFor<WireRequest>(), message, deadline, routing,
                [call = std::move(*this)](absl::Status status, grpc::ByteBuffer& sent,
                                          grpc::ByteBuffer& received) mutable {
                  std::move(call).OnReply(std::move(status), sent, received);
                });
}

template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
void Call<Request, Reply, WireRequest, WireResponse>::OnReply(absl::Status status,
                                                              grpc::ByteBuffer& sent,
                                                              grpc::ByteBuffer& received) && {
  if (absl::IsNotFound(status)) {
    WireRequest message;
    Parse(sent, message).IgnoreError();  // This client wrote it.
    return std::move(*this).Recover(std::move(status), std::move(message));
  }
  sent.Clear();
  absl::StatusOr<Reply> reply = [&]() -> absl::StatusOr<Reply> {
    GRIDSNIP_RETURN_IF_ERROR(status);
    Scratch<WireResponse> response;
    GRIDSNIP_RETURN_IF_ERROR(Parse(received, *response));
    return Read(*response);
  }();
  std::move(*this).Finish(std::move(reply));
}

// The request is read back from its message, which saves every other call a copy of it.
template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
void Call<Request, Reply, WireRequest, WireResponse>::Recover(absl::Status not_found,
                                                              WireRequest sent) && {
  absl::StatusOr<Request> request = not_found;
  if (++rounds_ <= kMostRounds) request = proto::Read(sent);
  sent.Clear();
  if (!request.ok()) return std::move(*this).Finish(request.status());

  std::vector<Suspect> suspects;
  auto held = held_.begin();
  ForEachPlaced(*request, [&](int64_t index, Tensor& tensor) {
    // The message may leave a tensor's place out, but adds none.
    while (held->index < index) ++held;
    if (auto uploaded = std::dynamic_pointer_cast<const Uploaded>(held->place)) {
      suspects.push_back({std::move(uploaded), tensor.place->id()});
    }
    tensor.place = held->place;
  });
  const absl::Time deadline = deadline_;
  ReplaceLost(suspects, deadline,
              [call = std::move(*this), request = *std::move(request),
               not_found = std::move(not_found)](const absl::StatusOr<bool>& replaced) mutable {
                if (replaced.value_or(false)) return std::move(call).Send(request);
                request = {};
                std::move(call).Finish(replaced.ok() ? not_found : replaced.status());
              });
}

template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
absl::StatusOr<Reply> Call<Request, Reply, WireRequest, WireResponse>::Read(
    const WireResponse& response) const {
  absl::StatusOr<Reply> reply = proto::Read(response);
  if (!reply.ok() || result_.storage == Storage::kInline) return reply;
  absl::Status status;
  ForEachResult(*reply, [&](Tensor& tensor) { status.Update(Own(tensor, connection_, result_)); });
  if (!status.ok()) reply = status;
  return reply;
}

template <typename Request, typename Reply, typename WireRequest, typename WireResponse>
void Call<Request, Reply, WireRequest, WireResponse>::Finish(absl::StatusOr<Reply> reply) && {
  // First, so that the caller is the last owner of all that it has, and may end the program.
  held_.clear();
  result_ = {};
  connection_.reset();
  std::exchange(done_, nullptr)(std::move(reply));
}

template class Call<SampleRequest, SampleReply, v1::SampleRequest, v1::SampleResponse>;
template class Call<SampleBackwardRequest, SampleBackwardReply, v1::SampleBackwardRequest,
                    v1::SampleBackwardResponse>;
template class Call<RaggedToDenseRequest, RaggedToDenseReply, v1::RaggedToDenseRequest,
                    v1::RaggedToDenseResponse>;
template class Call<BuildRulebookRequest, BuildRulebookReply, v1::BuildRulebookRequest,
                    v1::BuildRulebookResponse>;
template class Call<SparseConvRequest, SparseConvReply, v1::SparseConvRequest,
                    v1::SparseConvResponse>;
template class Call<CopyRequest, CopyReply, v1::CopyRequest, v1::CopyResponse>;

}  // namespace gridsnip::client

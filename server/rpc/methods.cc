#include "gridsnip/server/rpc/methods.h"

#include <type_traits>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/proto/convert.h"
#include "gridsnip/server/operations/build_rulebook.h"
#include "gridsnip/server/operations/copy.h"
#include "gridsnip/server/operations/ragged_to_dense.h"
#include "gridsnip/server/operations/sample.h"
#include "gridsnip/server/operations/sample_backward.h"
#include "gridsnip/server/operations/sparse_conv.h"
#include "gridsnip/server/rpc/parse.h"
#include "grpcpp/impl/proto_utils.h"

namespace gridsnip::server {
namespace {

// A unary message is its own content.
template <typename Message>
const Message& Open(const Message& message, Envelope& /*envelope*/) {
  return message;  // NOLINT(bugprone-return-const-ref-from-parameter): never a temporary.
}

template <typename Message>
Message& Enclose(Message& message, const Envelope& /*envelope*/) {
  return message;
}

const v1::SampleRequest& Open(const v1::SampleStreamRequest& message, Envelope& envelope) {
  envelope.id = message.id();
  if (message.timeout_nanos() != 0) envelope.timeout = absl::Nanoseconds(message.timeout_nanos());
  return message.request();
}

v1::SampleResponse& Enclose(v1::SampleStreamResponse& message, const Envelope& envelope) {
  message.set_id(envelope.id);
  return *message.mutable_response();
}

template <typename Message>
absl::Status Serialize(const Message& message, grpc::ByteBuffer& bytes) {
  bool owned = false;
  const grpc::Status status =
      grpc::SerializationTraits<Message>::Serialize(message, &bytes, &owned);
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.error_message());
}

template <typename Served, typename Request, typename WireRequest, typename WireResponse>
class HandlerOf final : public Handler {
 public:
  absl::Status Parse(grpc::ByteBuffer& bytes, Envelope& envelope) override {
    google::protobuf::Arena arena;
    WireRequest& message = *google::protobuf::Arena::Create<WireRequest>(&arena);
    const absl::Status parsed = server::Parse(bytes, message);
    bytes.Clear();
    const auto& content = Open(message, envelope);
    GRIDSNIP_RETURN_IF_ERROR(parsed);
    GRIDSNIP_ASSIGN_OR_RETURN(request_, proto::Read(content));
    result_place_ = request_.result;
    return absl::OkStatus();
  }

  void ForEachTensor(proto::TensorVisitor visit) override { proto::ForEachTensor(request_, visit); }

  absl::Status Plan(const ServerLimits& limits) override {
    return operation_.Plan(std::exchange(request_, {}), limits);
  }

  absl::Status Reply(Results& results, CallStats stats, const Envelope& envelope,
                     grpc::ByteBuffer& bytes) override {
    auto reply = operation_.MakeReply(results);
    reply.stats = std::move(stats);
    google::protobuf::Arena arena;
    WireResponse& message = *google::protobuf::Arena::Create<WireResponse>(&arena);
    proto::Write(reply, Enclose(message, envelope));
    return Serialize(message, bytes);
  }

  Operation& operation() override { return operation_; }
  const ResultPlace& result_place() const override { return result_place_; }

 private:
  Request request_;
  ResultPlace result_place_;
  Served operation_;
};

template <typename Served, typename Request, typename WireRequest, typename WireResponse>
constexpr Method MethodOf(std::string_view path) {
  return {path, std::is_same_v<WireRequest, v1::SampleStreamRequest>, Served::kPlansQuickly,
          []() -> std::unique_ptr<Handler> {
            return std::make_unique<HandlerOf<Served, Request, WireRequest, WireResponse>>();
          }};
}

constexpr Method kMethods[] = {
    MethodOf<SampleOperation, SampleRequest, v1::SampleRequest, v1::SampleResponse>(
        "/gridsnip.v1.GridsnipService/Sample"),
    MethodOf<SampleOperation, SampleRequest, v1::SampleStreamRequest, v1::SampleStreamResponse>(
        "/gridsnip.v1.GridsnipService/SampleStream"),
    MethodOf<SampleBackwardOperation, SampleBackwardRequest, v1::SampleBackwardRequest,
             v1::SampleBackwardResponse>("/gridsnip.v1.GridsnipService/SampleBackward"),
    MethodOf<RaggedToDenseOperation, RaggedToDenseRequest, v1::RaggedToDenseRequest,
             v1::RaggedToDenseResponse>("/gridsnip.v1.GridsnipService/RaggedToDense"),
    MethodOf<BuildRulebookOperation, BuildRulebookRequest, v1::BuildRulebookRequest,
             v1::BuildRulebookResponse>("/gridsnip.v1.GridsnipService/BuildRulebook"),
    MethodOf<SparseConvOperation, SparseConvRequest, v1::SparseConvRequest, v1::SparseConvResponse>(
        "/gridsnip.v1.GridsnipService/SparseConv"),
    MethodOf<CopyOperation, CopyRequest, v1::CopyRequest, v1::CopyResponse>(
        "/gridsnip.v1.GridsnipService/Copy"),
};

}  // namespace

const Method* FindMethod(std::string_view path) {
  for (const Method& method : kMethods) {
    if (method.path == path) return &method;
  }
  return nullptr;
}

std::vector<std::string> MethodNames() {
  std::vector<std::string> names;
  for (const Method& method : kMethods) {
    names.emplace_back(method.path.substr(method.path.rfind('/') + 1));
  }
  return names;
}

size_t IndexOf(const Method& method) { return &method - kMethods; }

void ReadEnvelope(grpc::ByteBuffer& bytes, Envelope& envelope) {
  v1::SampleStreamRequest message;
  Parse(bytes, message).IgnoreError();
  Open(message, envelope);
}

grpc::ByteBuffer ErrorReply(const Envelope& envelope, const absl::Status& status) {
  v1::SampleStreamResponse message;
  message.set_id(envelope.id);
  proto::Write(status, *message.mutable_error());
  grpc::ByteBuffer bytes;
  Serialize(message, bytes).IgnoreError();  // Only a message of 2 GB can fail.
  return bytes;
}

}  // namespace gridsnip::server

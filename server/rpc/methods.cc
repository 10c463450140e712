#include "gridsnip/server/rpc/methods.h"

#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/convert.h"
#include "gridsnip/server/operations/build_rulebook.h"
#include "gridsnip/server/operations/ragged_to_dense.h"
#include "gridsnip/server/operations/sample.h"
#include "gridsnip/server/operations/sample_backward.h"
#include "gridsnip/server/operations/sparse_conv.h"
#include "grpcpp/impl/proto_utils.h"

namespace gridsnip::server {
namespace {

// A parsed field can take 30 times its bytes on the wire, and so could escape the budget. This
// stops after a fixed amount. Large payloads do not count: they are shared, and never pass `Next`.
class BoundedReader final : public grpc::ProtoBufferReader {
 public:
  static constexpr int64_t kMostBytes = 16 << 20;

  using ProtoBufferReader::ProtoBufferReader;

  bool Next(const void** data, int* size) override {
    stopped_ = parsed_ > kMostBytes;
    if (stopped_ || !ProtoBufferReader::Next(data, size)) return false;
    parsed_ += *size;
    return true;
  }

  void BackUp(int count) override {
    parsed_ -= count;
    ProtoBufferReader::BackUp(count);
  }

  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  int64_t parsed_ = 0;
  bool stopped_ = false;
};

absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  BoundedReader reader(&bytes);
  const bool parsed = message.ParseFromZeroCopyStream(&reader);
  if (reader.stopped()) {
    return PastLimit("the request has over ", BoundedReader::kMostBytes,
                     " bytes outside its large payloads; send many small images as one batch");
  }
  return parsed ? absl::OkStatus() : Invalid("the request is not a ", message.GetTypeName());
}

template <typename Served, typename Request>
absl::StatusOr<std::unique_ptr<Operation>> Plan(grpc::ByteBuffer& bytes,
                                                const ServerLimits& limits) {
  google::protobuf::Arena arena;
  Request& message = *google::protobuf::Arena::Create<Request>(&arena);
  GRIDSNIP_RETURN_IF_ERROR(Parse(bytes, message));
  bytes.Clear();
  GRIDSNIP_ASSIGN_OR_RETURN(auto request, proto::Read(message));
  arena.Reset();
  auto operation = std::make_unique<Served>();
  GRIDSNIP_RETURN_IF_ERROR(operation->Plan(std::move(request), limits));
  return operation;
}

template <typename Served, typename Response>
grpc::Status Reply(const Operation& operation, const absl::Cord& output, CallStats stats,
                   grpc::ByteBuffer& bytes) {
  auto reply = static_cast<const Served&>(operation).MakeReply(output);
  reply.stats = std::move(stats);
  google::protobuf::Arena arena;
  Response& message = *google::protobuf::Arena::Create<Response>(&arena);
  proto::Write(reply, message);
  bool owned = false;
  return grpc::SerializationTraits<Response>::Serialize(message, &bytes, &owned);
}

template <typename Served, typename Request, typename Response>
constexpr Method MethodOf(std::string_view path) {
  return {path, Served::kPlansQuickly, Plan<Served, Request>, Reply<Served, Response>};
}

constexpr Method kMethods[] = {
    MethodOf<SampleOperation, v1::SampleRequest, v1::SampleResponse>(
        "/gridsnip.v1.GridsnipService/Sample"),
    MethodOf<SampleBackwardOperation, v1::SampleBackwardRequest, v1::SampleBackwardResponse>(
        "/gridsnip.v1.GridsnipService/SampleBackward"),
    MethodOf<RaggedToDenseOperation, v1::RaggedToDenseRequest, v1::RaggedToDenseResponse>(
        "/gridsnip.v1.GridsnipService/RaggedToDense"),
    MethodOf<BuildRulebookOperation, v1::BuildRulebookRequest, v1::BuildRulebookResponse>(
        "/gridsnip.v1.GridsnipService/BuildRulebook"),
    MethodOf<SparseConvOperation, v1::SparseConvRequest, v1::SparseConvResponse>(
        "/gridsnip.v1.GridsnipService/SparseConv"),
};

}  // namespace

const Method* FindMethod(std::string_view path) {
  for (const Method& method : kMethods) {
    if (method.path == path) return &method;
  }
  return nullptr;
}

}  // namespace gridsnip::server

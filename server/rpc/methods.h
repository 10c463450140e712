// The operations that the server offers, from the bytes of a request to those of its reply.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/proto/request_tensors.h"
#include "gridsnip/server/operations/operation.h"
#include "grpcpp/support/byte_buffer.h"

namespace gridsnip::server {

// What a stream's message says beside its request.
struct Envelope {
  uint64_t id = 0;
  absl::Duration timeout = absl::InfiniteDuration();
};

// All that depends on a request's type. The steps follow in this order.
class Handler {
 public:
  virtual ~Handler() = default;

  // Lets go of `bytes`. It fills in `envelope` after a failure too, as far as it can.
  virtual absl::Status Parse(grpc::ByteBuffer& bytes, Envelope& envelope) = 0;
  virtual void ForEachTensor(proto::TensorVisitor visit) = 0;
  // Hands the request over to the operation.
  virtual absl::Status Plan(const ServerLimits& limits) = 0;
  virtual absl::Status Reply(Results& results, CallStats stats, const Envelope& envelope,
                             grpc::ByteBuffer& bytes) = 0;

  virtual Operation& operation() = 0;
  [[nodiscard]] virtual const ResultPlace& result_place() const = 0;
};

struct Method {
  std::string_view path;
  bool is_stream;
  // Whether planning takes little time for a small message.
  bool plans_quickly;
  std::unique_ptr<Handler> (*make_handler)();
};

// Null when there is none.
const Method* FindMethod(std::string_view path);

// Such as "Sample", and each method's place among them.
std::vector<std::string> MethodNames();
size_t IndexOf(const Method& method);

// For a stream's request that is refused unparsed.
void ReadEnvelope(grpc::ByteBuffer& bytes, Envelope& envelope);

// What a stream sends for a request that failed.
grpc::ByteBuffer ErrorReply(const Envelope& envelope, const absl::Status& status);

}  // namespace gridsnip::server

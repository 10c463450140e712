#include "gridsnip/server/rpc/parse.h"

#include "gridsnip/core/status_macros.h"
#include "grpcpp/support/proto_buffer_reader.h"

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

}  // namespace

absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  BoundedReader reader(&bytes);
  const bool parsed = message.ParseFromZeroCopyStream(&reader);
  if (reader.stopped()) {
    return PastLimit("the request has over ", BoundedReader::kMostBytes,
                     " bytes outside its large payloads; send many small images as one batch");
  }
  return parsed ? absl::OkStatus() : Invalid("the request is not a ", message.GetTypeName());
}

}  // namespace gridsnip::server

#include "gridsnip/tests/e2e/raw_call.h"

#include <limits>

#include "absl/time/clock.h"
#include "gridsnip/proto/convert.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/security/credentials.h"

namespace gridsnip::testing {

struct RawCall::State {
  // Each step is awaited before the next starts.
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
};

RawCall::RawCall(const std::string& address, const Options& options)
    : state_(std::make_unique<State>()) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(std::numeric_limits<int>::max());
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  grpc::ClientContext& context = state_->context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Minutes(2)));
  if (options.declared_bytes) {
    context.AddMetadata(std::string(kRequestBytesHeader), *options.declared_bytes);
  }
  if (options.compressed) context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  state_->stream = grpc::GenericStub(grpc::CreateCustomChannel(
                                         address, grpc::InsecureChannelCredentials(), arguments))
                       .PrepareCall(&context, options.method, &state_->queue);
  state_->stream->StartCall(this);
  state_->Await();
}

RawCall::~RawCall() { state_->context.TryCancel(); }

void RawCall::Send(const std::string& message) {
  const grpc::Slice slice(message);
  state_->stream->WriteLast(grpc::ByteBuffer(&slice, 1), {}, this);
  state_->Await();
}

void RawCall::Write(const std::string& message) {
  const grpc::Slice slice(message);
  state_->stream->Write(grpc::ByteBuffer(&slice, 1), this);
  state_->Await();
}

std::optional<std::string> RawCall::Read() {
  grpc::ByteBuffer reply;
  state_->stream->Read(&reply, this);
  grpc::Slice slice;
  if (!state_->Await() || !reply.DumpToSingleSlice(&slice).ok()) return std::nullopt;
  return std::string(slice.begin(), slice.end());
}

absl::StatusOr<std::string> RawCall::Finish() {
  const std::optional<std::string> reply = Read();
  grpc::Status status;
  state_->stream->Finish(&status, this);
  state_->Await();
  if (!status.ok()) {
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }
  if (!reply) return absl::InternalError("no reply");
  return *reply;
}

absl::StatusOr<std::string> CallOnce(const std::string& address, const std::string& message,
                                     const RawCall::Options& options) {
  RawCall call(address, options);
  call.Send(message);
  return call.Finish();
}

std::string Serialize(const SampleRequest& request) {
  v1::SampleRequest message;
  proto::Write(request, message);
  return message.SerializeAsString();
}

absl::StatusOr<SampleReply> ParseReply(const absl::StatusOr<std::string>& message) {
  if (!message.ok()) return message.status();
  v1::SampleResponse response;
  if (!response.ParseFromString(*message)) return absl::InternalError("the reply does not parse");
  return proto::Read(response);
}

absl::Status ReleaseHandle(const std::string& address, const Tensor& tensor) {
  v1::ReleaseRequest request;
  request.add_handles(tensor.place->id());
  return CallOnce(address, request.SerializeAsString(), {"/gridsnip.v1.GridsnipService/Release"})
      .status();
}

bool AwaitCounters(const Client& client, const std::function<bool(const ServerCounters&)>& holds) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (absl::Now() < deadline) {
    if (holds(client.GetInfo().value().counters)) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return false;
}

}  // namespace gridsnip::testing

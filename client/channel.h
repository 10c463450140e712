#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "gridsnip/client/tls.h"
#include "gridsnip/client/wire.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/generic/generic_stub_callback.h"

namespace gridsnip::client {

// Whether a call must reach the replica that has this client's handles and buffers.
enum class Routing : uint8_t { kAnyReplica, kOwnReplica };

// The full name of one of the service's methods.
std::string MethodPath(std::string_view name);

// gRPC's channel, with the service's retries and headers. Thread-safe.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(std::string_view address, const std::optional<Tls>& tls);

  // A unary call. It ends with `done(status, request bytes, reply bytes)`: on one of gRPC's
  // threads, or at once if the request cannot be sent.
  template <typename Done>
  void Call(const std::string& method, const google::protobuf::MessageLite& request,
            absl::Time deadline, Routing routing, Done done) {
    struct Flight {
      std::shared_ptr<Channel> channel;
      std::string method;
      absl::Time deadline;
      Routing routing;
      Done done;
      grpc::ByteBuffer request;
      grpc::ByteBuffer reply;
      std::optional<grpc::ClientContext> context;
      int starts = 0;

      void Start() {
        // The call may end on another thread, and take the channel with it, before this returns.
        const std::shared_ptr<Channel> kept = channel;
        ++starts;
        context.emplace().set_deadline(absl::ToChronoTime(deadline));
        kept->AddHeaders(*context, request.Length(), routing);
        kept->stub_.UnaryCall(&*context, method, {}, &request, &reply,
                              [this](const grpc::Status& status) {
                                if (starts < kMostStarts && channel->BrokeOff(status, *context))
                                  return Start();
                                Land(channel->Explain(status));
                              });
      }

      void Land(const absl::Status& status) {
        Done finish = std::move(done);
        grpc::ByteBuffer sent;
        grpc::ByteBuffer received;
        sent.Swap(&request);
        received.Swap(&reply);
        delete this;  // First, as the caller may end the program.
        finish(status, sent, received);
      }
    };
    auto* flight = new Flight{shared_from_this(), method, deadline, routing, std::move(done)};
    if (const absl::Status status = Serialize(request, flight->request); !status.ok()) {
      return flight->Land(status);
    }
    flight->Start();
  }

  // A stream whose requests have at most `request_bytes` each. `reactor` then starts it.
  void PrepareStream(const std::string& method, int64_t request_bytes, grpc::ClientContext& context,
                     grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>& reactor);

 private:
  // gRPC retries nothing once a reply has begun to arrive, so such a call is started again here.
  static constexpr int kMostStarts = 3;

  // Whether the connection, or a proxy's stream, may have broken under the call.
  [[nodiscard]] bool BrokeOff(const grpc::Status& status, const grpc::ClientContext& context) const;
  void AddHeaders(grpc::ClientContext& context, int64_t request_bytes, Routing routing) const;
  [[nodiscard]] absl::Status Explain(const grpc::Status& status) const;

  const std::string address_;
  const bool uses_tls_;
  const std::string affinity_;
  const std::shared_ptr<grpc::Channel> channel_;
  grpc::GenericStubCallback stub_;
};

}  // namespace gridsnip::client

// echo-server: answers each request with as many bytes as it asks for, on a free loopback port.
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>

#include "absl/strings/cord.h"
#include "echo.grpc.pb.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace echo {
namespace {

constexpr int kLargestMessage = 64 << 20;

// Replies refer to one buffer, so that nothing is allocated or copied for their payload.
void Answer(const EchoRequest& request, EchoResponse& response) {
  static const absl::Cord kPayload(std::string(kLargestMessage, 'x'));
  response.set_payload(kPayload.Subcord(0, request.reply_bytes()));
}

class Stream final : public grpc::ServerBidiReactor<EchoRequest, EchoResponse> {
 public:
  Stream() { StartRead(&request_); }

  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    Answer(request_, response_);
    StartWrite(&response_);
  }

  void OnWriteDone(bool ok) override {
    ok ? StartRead(&request_) : Finish(grpc::Status::CANCELLED);
  }
  void OnDone() override { delete this; }

 private:
  EchoRequest request_;
  EchoResponse response_;
};

class Service final : public EchoService::CallbackService {
 public:
  grpc::ServerUnaryReactor* Echo(grpc::CallbackServerContext* context, const EchoRequest* request,
                                 EchoResponse* response) override {
    Answer(*request, *response);
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

  grpc::ServerBidiReactor<EchoRequest, EchoResponse>* EchoStream(
      grpc::CallbackServerContext* /*context*/) override {
    return new Stream;
  }
};

}  // namespace
}  // namespace echo

int main() {
  echo::Service service;
  int port = 0;
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
          .SetMaxReceiveMessageSize(echo::kLargestMessage)
          .RegisterService(&service)
          .BuildAndStart();
  if (server == nullptr) return EXIT_FAILURE;
  std::cout << "echo-server is listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}

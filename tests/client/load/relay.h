#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gridsnip/v1/service.grpc.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace gridsnip::testing {

// A server that has only Sample and GetInfo. It passes them on to a real one, and lets a test
// tamper with the replies, which it numbers from 0.
class Relay final : public v1::GridsnipService::Service {
 public:
  using Tamper = std::function<grpc::Status(int number, v1::SampleResponse& response)>;

  Relay(const std::string& real_address, Tamper tamper)
      : real_(grpc::CreateChannel(real_address, grpc::InsecureChannelCredentials())),
        tamper_(std::move(tamper)),
        server_(grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_)
                    .RegisterService(this)
                    .BuildAndStart()) {}

  [[nodiscard]] std::string address() const { return absl::StrCat("127.0.0.1:", port_); }

  grpc::Status Sample(grpc::ServerContext* /*context*/, const v1::SampleRequest* request,
                      v1::SampleResponse* response) override {
    grpc::ClientContext context;
    const grpc::Status status = real_.Sample(&context, *request, response);
    return status.ok() ? tamper_(replies_++, *response) : status;
  }

  grpc::Status GetInfo(grpc::ServerContext* /*context*/, const v1::GetInfoRequest* request,
                       v1::GetInfoResponse* response) override {
    grpc::ClientContext context;
    return real_.GetInfo(&context, *request, response);
  }

 private:
  v1::GridsnipService::Stub real_;
  Tamper tamper_;
  std::atomic<int> replies_ = 0;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace gridsnip::testing

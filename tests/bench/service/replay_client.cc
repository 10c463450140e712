// replay-client: sends one serialised request to any gRPC method in a closed loop, and prints the
// rate and the latency as JSON. It parses nothing, so the server is what gets measured.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <deque>
#include <fstream>
#include <iostream>
#include <latch>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/log/check.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/security/credentials.h"
#include "hdr/hdr_histogram.h"
#include "nlohmann/json.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::nanoseconds kPatience = std::chrono::seconds(60);

struct Options {
  std::string server;
  std::string method;
  std::string request_file;
  std::vector<std::pair<std::string, std::string>> headers;
  bool stream = false;
  size_t reply_bytes = 0;
  int clients = 1;
  double seconds = 1;
  double warm_up = 0;
};

// What the clients share.
struct Run {
  const Options& options;
  grpc::ByteBuffer request;
  hdr_histogram* nanoseconds = nullptr;
  std::latch finished{options.clients};
  Clock::time_point start = Clock::now();
};

std::shared_ptr<grpc::Channel> Connect(const std::string& server) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Otherwise all the clients share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(server, grpc::InsecureChannelCredentials(), arguments);
}

// Has one request in flight.
class Client final : public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  explicit Client(Run& run) : run_(run), stub_(Connect(run.options.server)) {
    if (!run.options.stream) {
      Call();
      return;
    }
    NewContext(kPatience +
               std::chrono::seconds(std::lround(run.options.warm_up + run.options.seconds)));
    stub_.PrepareBidiStreamingCall(&*context_, run.options.method, {}, this);
    Exchange();
    StartCall();
  }

  // Replies a second, once it has finished.
  [[nodiscard]] double rate() const { return rate_; }

 private:
  void NewContext(std::chrono::nanoseconds timeout) {
    context_.emplace().set_deadline(std::chrono::system_clock::now() + timeout);
    for (const auto& [name, value] : run_.options.headers) context_->AddMetadata(name, value);
  }

  void Call() {
    NewContext(kPatience);
    sent_ = Clock::now();
    stub_.UnaryCall(&*context_, run_.options.method, {}, &run_.request, &reply_,
                    [this](const grpc::Status& status) {
                      status.ok() && RecordAndGoOn() ? Call() : OnDone(status);
                    });
  }

  void Exchange() {
    pending_ = 2;
    sent_ = Clock::now();
    StartRead(&reply_);
    StartWrite(&run_.request);
  }

  void OnWriteDone(bool ok) override { OnReadDone(ok); }

  void OnReadDone(bool ok) override {
    if (ok && --pending_ == 0) RecordAndGoOn() ? Exchange() : StartWritesDone();
  }

  void OnDone(const grpc::Status& status) override {
    QCHECK(status.ok()) << status.error_message();
    run_.finished.count_down();
  }

  bool RecordAndGoOn() {
    // A stream reports its errors in short messages.
    QCHECK_GE(reply_.Length(), run_.options.reply_bytes) << "a reply is too short";
    const Clock::time_point now = Clock::now();
    const double past_warm_up = Seconds(now - run_.start).count() - run_.options.warm_up;
    if (!timed_from_) {
      if (past_warm_up >= 0) timed_from_ = now;
      return true;
    }
    hdr_record_value_atomic(run_.nanoseconds, std::chrono::nanoseconds(now - sent_).count());
    rate_ = ++replies_ / Seconds(now - *timed_from_).count();
    return past_warm_up < run_.options.seconds;
  }

  Run& run_;
  grpc::GenericStub stub_;
  std::optional<grpc::ClientContext> context_;
  grpc::ByteBuffer reply_;
  Clock::time_point sent_;
  // Timing runs from one reply to another, so that a slow server's last batch is not cut off.
  std::optional<Clock::time_point> timed_from_;
  int64_t replies_ = 0;
  double rate_ = 0;
  // Of a stream's write and read.
  std::atomic<int> pending_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  Options options;
  CLI::App app("Replays one request to a gRPC method.", "replay-client");
  app.add_option("--server", options.server)->required();
  app.add_option("--method", options.method, "As in /package.Service/Method")->required();
  app.add_option("--request", options.request_file)->required()->check(CLI::ExistingFile);
  app.add_option("--header", options.headers, "A name and a value");
  app.add_flag("--stream", options.stream, "The method is a bidirectional stream");
  app.add_option("--reply-bytes", options.reply_bytes, "A shorter reply is an error");
  app.add_option("--clients", options.clients, "Each with its own connection")
      ->check(CLI::PositiveNumber);
  app.add_option("--seconds", options.seconds)->check(CLI::PositiveNumber);
  app.add_option("--warm-up", options.warm_up, "Untimed seconds")->check(CLI::NonNegativeNumber);
  CLI11_PARSE(app, argc, argv);

  std::ostringstream file;
  file << std::ifstream(options.request_file, std::ios::binary).rdbuf();
  const grpc::Slice request(file.str());
  Run run{options, grpc::ByteBuffer(&request, 1)};
  QCHECK_EQ(hdr_init(1, kPatience.count(), /*significant_figures=*/3, &run.nanoseconds), 0);
  std::deque<Client> clients;
  for (int i = 0; i < options.clients; ++i) clients.emplace_back(run);
  run.finished.wait();

  double rate = 0;
  for (const Client& client : clients) rate += client.rate();
  std::cout << nlohmann::json{{"requests_per_second", rate},
                              {"p50_seconds", hdr_value_at_percentile(run.nanoseconds, 50) / 1e9},
                              {"p99_seconds", hdr_value_at_percentile(run.nanoseconds, 99) / 1e9}}
            << '\n';
  hdr_close(run.nanoseconds);
}

#include "gridsnip/client/load/closed_loop.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

// Neighbours in a batch then differ, so a reply that went to the wrong caller shows.
constexpr int kDistinctRequests = 4;

class Stopwatch {
 public:
  [[nodiscard]] absl::Duration Elapsed() const {
    return absl::FromChrono(std::chrono::steady_clock::now() - start_);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Runs each client on a thread of its own, for as long as `may_send(requests it has sent)`.
template <typename MaySend>
void Drive(const std::vector<Client>& clients, const std::vector<Exchange>& exchanges,
           const CallOptions& call, Recorder& recorder, MaySend may_send) {
  std::vector<std::jthread> threads;
  threads.reserve(clients.size());
  for (size_t i = 0; i < clients.size(); ++i) {
    threads.emplace_back([&, i] {
      for (int64_t sent = 0; may_send(sent); ++sent) {
        const auto& [request, expected] = exchanges[(i + sent) % exchanges.size()];
        const Stopwatch stopwatch;
        const absl::StatusOr<SampleReply> reply = clients[i].Sample(request, call);
        const absl::Duration latency = stopwatch.Elapsed();
        if (!reply.ok()) {
          recorder.Failed(reply.status());
        } else if (reply->output.shape != expected.shape || reply->output.bytes != expected.bytes) {
          recorder.Wrong();
        } else {
          recorder.Right(latency);
        }
      }
    });
  }
}

}  // namespace

absl::StatusOr<std::vector<Exchange>> VerifyScenario(Scenario scenario, uint64_t seed,
                                                     const LoadOptions& options) {
  const Client client(options.address);
  std::vector<Exchange> exchanges;
  for (int i = 0; i < kDistinctRequests; ++i) {
    GRIDSNIP_ASSIGN_OR_RETURN(Problem problem, MakeProblem(scenario, seed * kDistinctRequests + i));
    GRIDSNIP_ASSIGN_OR_RETURN(const SampleReply reply,
                              client.Sample(problem.request, options.call));
    GRIDSNIP_RETURN_IF_ERROR(CheckReply(problem, reply));
    // A flat copy is quicker to compare with.
    Tensor output = reply.output;
    output.bytes.Flatten();
    exchanges.push_back({std::move(problem.request), std::move(output)});
  }
  return exchanges;
}

absl::StatusOr<Measurement> RunClosedLoop(const std::vector<Exchange>& exchanges,
                                          const LoadOptions& options) {
  std::vector<Client> clients;
  clients.reserve(options.concurrency);
  for (int i = 0; i < options.concurrency; ++i) clients.emplace_back(options.address);
  Recorder recorder;
  Drive(clients, exchanges, options.call, recorder,
        [&](int64_t sent) { return sent < options.warm_up_requests; });
  recorder.ForgetLatencies();

  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo before, clients[0].GetInfo(options.call));
  std::atomic<int64_t> started = 0;
  const Stopwatch stopwatch;
  Drive(clients, exchanges, options.call, recorder, [&](int64_t) {
    return stopwatch.Elapsed() < options.duration && started++ < options.requests;
  });
  const absl::Duration elapsed = stopwatch.Elapsed();
  const absl::StatusOr<ServerInfo> after = clients[0].GetInfo(options.call);
  if (!after.ok()) recorder.Failed(after.status());

  Measurement measurement = recorder.Summary(elapsed);
  measurement.device = before.device;
  measurement.concurrency = options.concurrency;
  const ServerCounters counters = after.value_or(before).counters;
  if (const int64_t launches = counters.launches - before.counters.launches; launches > 0) {
    measurement.requests_per_launch =
        static_cast<double>(counters.launched_requests - before.counters.launched_requests) /
        launches;
  }
  return measurement;
}

}  // namespace gridsnip::load

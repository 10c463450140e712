#include "gridsnip/client/load/driver.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <deque>
#include <future>
#include <utility>

#include "absl/strings/str_format.h"
#include "gridsnip/client/load/sender.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

using Senders = std::deque<Sender>;

constexpr std::chrono::milliseconds kProgressPeriod(500);

int DepthOf(const RunOptions& options) {
  // Each call in flight takes the room of one result out of the server's shared memory.
  const int open_depth = options.route.outputs == Storage::kShared ? 4 : 64;
  return options.depth.value_or(options.rate > 0 ? open_depth : 1);
}

// Each client places its own inputs, as it must behind a proxy. So the problems are dealt out, at
// least two to each, rather than all given to all.
absl::Status Connect(const std::vector<Exchange>& exchanges, const RunOptions& options,
                     Senders& senders) {
  const size_t each = std::max<size_t>(2, (exchanges.size() - 1) / options.clients + 1);
  for (int client = 0; client < options.clients; ++client) {
    std::vector<const Exchange*> dealt;
    std::vector<const Problem*> problems;
    for (size_t i = 0; i < each; ++i) {
      dealt.push_back(&exchanges[(client * each + i) % exchanges.size()]);
      problems.push_back(&dealt.back()->problem);
    }
    GRIDSNIP_ASSIGN_OR_RETURN(Caller caller,
                              Caller::Make(options.route, problems, DepthOf(options)));
    senders.emplace_back(std::move(caller), std::move(dealt), DepthOf(options),
                         options.verify_every);
  }
  return absl::OkStatus();
}

std::string ProgressLine(std::string_view name, absl::Duration elapsed, Senders& senders) {
  int64_t replies = 0;
  int64_t errors = 0;
  for (Sender& sender : senders) sender.AddProgress(replies, errors);
  const double seconds = absl::ToDoubleSeconds(elapsed);
  return absl::StrFormat("%s: %.1f s, %d replies, %.0f/s, %d errors", name, seconds, replies,
                         replies / seconds, errors);
}

// Gives the time that it took.
absl::Duration RunPhase(std::string_view name, absl::Duration length, int64_t requests,
                        const RunOptions& options, Senders& senders) {
  const Stopwatch clock;
  std::vector<std::future<void>> threads;
  for (int i = 0; i < options.clients; ++i) {
    Phase phase = {clock, length, requests / options.clients + (i < requests % options.clients)};
    if (options.rate > 0) phase.arrivals.emplace(options.rate / options.clients, options.seed, i);
    threads.push_back(std::async(std::launch::async, &Sender::Run, &senders[i], phase));
  }
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(kProgressPeriod) == std::future_status::timeout) {
      if (options.progress) options.progress(ProgressLine(name, clock.Elapsed(), senders));
    }
  }
  if (options.progress) options.progress("");
  return clock.Elapsed();
}

Tally Collect(Senders& senders) {
  Tally total;
  for (Sender& sender : senders) total.Add(sender.TakeTally());
  return total;
}

double Ratio(double total, int64_t count) { return count > 0 ? total / count : 0; }

Measurement Summarise(const RunOptions& options, const Tally& tally, absl::Duration elapsed) {
  // The last arrival may come well before the end.
  const bool ran_out = tally.replies + tally.failed + tally.wrong >= options.requests;
  const double seconds =
      absl::ToDoubleSeconds(ran_out ? elapsed : std::max(elapsed, options.length));
  // After an open loop's end, refused calls wait to be retried while the server has nothing to do.
  const double throughput = options.rate > 0 && !ran_out
                                ? (tally.replies - tally.late) / ToDoubleSeconds(options.length)
                                : tally.replies / seconds;
  const auto mean = [&](absl::Duration sum) { return Ratio(ToDoubleSeconds(sum), tally.replies); };
  return {.transport = std::string(Name(options.route.transport)),
          .inputs = std::string(kStorageNames[static_cast<int>(options.route.inputs)]),
          .outputs = std::string(kStorageNames[static_cast<int>(options.route.outputs)]),
          .clients = options.clients,
          .depth = DepthOf(options),
          .rate = options.rate,
          .seconds = seconds,
          .replies = tally.replies,
          .requests_per_second = throughput,
          .errors = tally.failed + tally.wrong,
          .unsent = tally.unsent,
          .verified = tally.verified,
          .wrong = tally.wrong,
          .differing = tally.differing,
          .error = tally.error,
          .mean_seconds = mean(tally.latency),
          .p50_seconds = tally.latencies.SecondsAt(50),
          .p90_seconds = tally.latencies.SecondsAt(90),
          .p99_seconds = tally.latencies.SecondsAt(99),
          .p999_seconds = tally.latencies.SecondsAt(99.9),
          .max_seconds = tally.latencies.SecondsAt(100),
          .send_delay_seconds = mean(tally.send_delay),
          .receive_seconds = mean(tally.server.receive),
          .prepare_seconds = mean(tally.server.prepare),
          .queue_seconds = mean(tally.server.queue),
          .run_seconds = mean(tally.server.run),
          .mean_batch_size = Ratio(tally.server.batch_size, tally.replies)};
}

}  // namespace

absl::StatusOr<Measurement> Measure(const std::vector<Exchange>& exchanges,
                                    const RunOptions& options) {
  Senders senders;
  GRIDSNIP_RETURN_IF_ERROR(Connect(exchanges, options, senders));
  RunPhase("warming up", options.warm_up, options.requests, options, senders);
  if (const Tally warm_up = Collect(senders); warm_up.wrong > 0) return warm_up.error;

  const Client observer(options.route.address, options.route.tls);
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo before, observer.GetInfo(options.route.call));
  const std::clock_t cpu_start = std::clock();
  const absl::Duration elapsed =
      RunPhase("measuring", options.length, options.requests, options, senders);
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const absl::StatusOr<ServerInfo> after = observer.GetInfo(options.route.call);

  Tally tally = Collect(senders);
  if (!after.ok()) {
    // Its calls got UNAVAILABLE too, which must not pass for overload.
    tally.AddError(absl::UnknownError(absl::StrCat("lost the server: ", after.status().message())));
  }
  Measurement result = Summarise(options, tally, elapsed);
  const ServerCounters counters = after.value_or(before).counters;
  result.launches_per_request =
      Ratio(counters.launches - before.counters.launches,
            counters.launched_requests - before.counters.launched_requests);
  result.cpu_seconds_per_request = Ratio(cpu_seconds, tally.replies);
  for (const Exchange& exchange : exchanges) {
    result.request_bytes += exchange.request_bytes;
    result.reply_bytes += exchange.reply_bytes;
  }
  result.request_bytes /= std::ssize(exchanges);
  result.reply_bytes /= std::ssize(exchanges);
  return result;
}

}  // namespace gridsnip::load

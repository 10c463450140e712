// gridsnip-soak: starts a server, mixes good calls with trouble, and fails unless every reply is
// right and the server's use of its machine stays flat.
#include <algorithm>
#include <csignal>
#include <cstdint>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "gridsnip/client/load/scenario.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/raw_call.h"
#include "gridsnip/tests/soak/session.h"
#include "gridsnip/tests/soak/usage.h"

ABSL_FLAG(uint32_t, seconds, 900, "How long the traffic lasts");
ABSL_FLAG(uint32_t, rate, 40, "Most steps a second. A step is four good calls and some trouble");
ABSL_FLAG(uint64_t, seed, 1, "Of the requests and of each client's choices");
ABSL_FLAG(std::string, device, "auto", "As the server's flag");

namespace gridsnip::soak {
namespace {

using load::Scenario;

constexpr int kClients = 4;
constexpr int kSamples = 90;
constexpr int kSamplesInALine = 6;

// Of many sizes, so that the server's pools could fragment.
absl::StatusOr<std::vector<load::Problem>> DrawProblems(bool same_decoder, load::Random& random) {
  const auto between = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  std::vector<load::Picture> pictures;
  for (const int64_t side : {60, 200, 500, 1000}) {
    GRIDSNIP_ASSIGN_OR_RETURN(
        pictures.emplace_back(),
        load::DrawPicture({between(side, side * 3 / 2), side}, /*as_jpeg=*/true, random));
  }
  constexpr std::pair<Scenario, int64_t> kMostRegions[] = {
      {Scenario::kSmall, 40},      {Scenario::kFaces, 8},     {Scenario::kPages, 30},
      {Scenario::kPagesJpeg, 30},  {Scenario::kBackward, 10}, {Scenario::kRagged, 200},
      {Scenario::kRulebook, 4000}, {Scenario::kSparse, 600}};
  std::vector<load::Problem> all;
  for (const auto& [scenario, most] : kMostRegions) {
    for (const int64_t regions : {between(1, most / 4), between(most / 2, most)}) {
      GRIDSNIP_ASSIGN_OR_RETURN(
          const std::vector<load::Problem> problems,
          load::MakeProblems(scenario, {regions, pictures, random(), same_decoder}));
      all.insert(all.end(), problems.begin(), problems.end());
    }
  }
  return all;
}

// Opens one session after another. One that `stays` shows what grows with a connection's age.
absl::Status RunClient(const Target& target, Counts& counts, uint64_t seed, bool stays,
                       const absl::Notification& stop) {
  const absl::Duration period = absl::Seconds(kClients) / absl::GetFlag(FLAGS_rate);
  load::Random random(seed);
  while (true) {
    GRIDSNIP_ASSIGN_OR_RETURN(Session session, Session::Open(target, counts, random()));
    for (uint64_t steps = 1 + random() % 20; stays || steps > 0; --steps) {
      const absl::Time next = absl::Now() + period;
      GRIDSNIP_RETURN_IF_ERROR(session.Step());
      if (stop.WaitForNotificationWithDeadline(next)) return absl::OkStatus();
    }
  }
}

absl::Status RunTraffic(const Target& target, Counts& counts, Usage& usage, load::Random& random) {
  absl::Notification stop;
  std::vector<std::future<absl::Status>> clients;
  clients.reserve(kClients);
  for (int i = 0; i < kClients; ++i) {
    clients.push_back(std::async(std::launch::async, RunClient, std::cref(target), std::ref(counts),
                                 random(), i == 0, std::cref(stop)));
  }
  const auto failed = [](const auto& client) {
    return client.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  const absl::Time start = absl::Now();
  for (int sample = 1; sample <= kSamples && std::ranges::none_of(clients, failed); ++sample) {
    const absl::Duration due = absl::Seconds(absl::GetFlag(FLAGS_seconds)) * sample / kSamples;
    absl::SleepFor(start + due - absl::Now());
    usage.Sample();
    if (sample % kSamplesInALine != 0) continue;
    std::cout << absl::StrFormat("%5.0f s%9d replies", ToDoubleSeconds(due), counts.checked.load());
    usage.PrintLatest(std::cout);
  }
  stop.Notify();
  absl::Status status;
  for (auto& client : clients) status.Update(client.get());
  return status;
}

absl::Status JudgeCounts(const Counts& counts, const ServerCounters& server) {
  std::cout << absl::StrFormat(
      "\n%d replies checked, %d deadlines missed, %d calls cancelled, %d connections cut, %d bad "
      "requests refused\nThe server had %d requests, and dropped %d as abandoned\n",
      counts.checked.load(), counts.expired.load(), counts.cancelled.load(), counts.cut.load(),
      counts.refused.load(), server.requests, server.abandoned);
  if (std::min<int64_t>({counts.expired, counts.cancelled, counts.cut, counts.refused}) > 0) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError("the run was too short for every kind of trouble");
}

bool HoldsNothing(const ServerCounters& now) {
  return now.bytes_in_use == 0 && now.queued == 0 && now.resident_tensors == 0 &&
         now.resident_bytes_in_use == 0 && now.shared_bytes_in_use == 0;
}

absl::Status Soak(const testing::ServerProcess& server, const std::string& unix_address) {
  const Client client(server.address());
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info, client.GetInfo());
  std::cout << "Soaking " << info.device << '\n';
  load::Random random(absl::GetFlag(FLAGS_seed));
  Target target = {server.address(), unix_address};
  GRIDSNIP_ASSIGN_OR_RETURN(auto problems, DrawProblems(info.jpeg_decoder == "cpu", random));
  GRIDSNIP_ASSIGN_OR_RETURN(target.exchanges,
                            load::Rehearse({server.address()}, std::move(problems)));
  Counts counts;
  Usage usage(server, /*on_gpu=*/info.device.starts_with("cuda"));
  GRIDSNIP_RETURN_IF_ERROR(RunTraffic(target, counts, usage, random));

  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo after, client.GetInfo());
  absl::Status status = JudgeCounts(counts, after.counters);
  status.Update(usage.Judge(std::cout));
  if (!testing::AwaitCounters(client, HoldsNothing)) {
    status.Update(absl::InternalError("the server holds memory after its clients have gone"));
  }
  return status;
}

absl::Status Run() {
  const testing::Workspace folder_of_sockets;
  const std::string unix_address = "unix:grpc.sock";
  // Resident results whose replies were lost must expire within the run.
  GRIDSNIP_ASSIGN_OR_RETURN(
      const auto server,
      testing::ServerProcess::Start(
          {"--device", absl::GetFlag(FLAGS_device), "--listen", "127.0.0.1:0", "--listen",
           unix_address, "--shared-memory-socket", "shared.sock", "--resident-seconds", "8"}));
  absl::Status status = Soak(*server, unix_address);
  if (const int exit_status = server->Stop(SIGTERM); exit_status != 0) {
    status.Update(absl::InternalError(absl::StrCat("the server exited with ", exit_status)));
  }
  if (!status.ok()) std::cout << "\nThe server printed:\n" << server->Output();
  return status;
}

}  // namespace
}  // namespace gridsnip::soak

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("soaks the gridsnip-server that lies beside this program");
  if (absl::ParseCommandLine(argc, argv).size() > 1 || absl::GetFlag(FLAGS_rate) == 0) {
    std::cerr << "gridsnip-soak takes only flags, and a --rate above 0; see --help\n";
    return 2;
  }
  const absl::Status status = gridsnip::soak::Run();
  std::cout << (status.ok() ? "Passed" : absl::StrCat("Failed: ", status.message())) << '\n';
  return status.ok() ? 0 : 1;
}

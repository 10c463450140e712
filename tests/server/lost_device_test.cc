// A process that serves as gridsnip-server does, until its device fails for good.
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "gridsnip/server/open_device.h"
#include "gridsnip/server/serve.h"
#include "gridsnip/tests/e2e/http.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/server/hooked_device.h"
#include "gridsnip/tests/server/scripted_server.h"

namespace gridsnip::server {
namespace {

using ::testing::AllOf;
using testing::BoxesRequest;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;

// Learns the port from the server's log.
struct MetricsPortSink : absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    if (absl::StrContains(entry.text_message(), "metrics are at")) {
      port = testing::MetricsPort(entry.text_message());
    }
  }
  std::atomic<int> port = 0;
};

// Makes one call that works, sets `failing`, makes another, and prints what it then sees.
void Witness(const std::string& address, const MetricsPortSink& metrics,
             std::atomic<bool>& failing) {
  const Client client(address);
  while (!client.GetInfo().ok()) {
  }
  std::cerr << "before: " << client.Sample(BoxesRequest(1)).status() << "\n";
  // An accepted call keeps the server from exiting until this one is done with it.
  const testing::RawCall open(address, {});
  if (!testing::AwaitCounters(client, [](const auto& now) { return now.requests == 2; })) return;
  failing = true;
  const absl::Status status =
      testing::CallOnce(address, testing::Serialize(BoxesRequest(1))).status();
  std::cerr << absl::StrCat("after: ", absl::StatusCodeToString(status.code()), ", health ",
                            testing::Get(metrics.port, "/healthz").status, "\n");
}

using Opener = std::function<std::unique_ptr<Device>(const ServerOptions&, std::atomic<bool>&)>;

[[noreturn]] void ServeAndWitness(ServerOptions options, const Opener& open) {
  const std::string address = absl::StrCat("unix-abstract:gridsnip-test-", getpid());
  options.listen = {address};
  options.metrics_listen = "127.0.0.1:0";
  MetricsPortSink metrics;
  absl::AddLogSink(&metrics);
  std::atomic<bool> failing = false;
  std::_Exit(Serve(options, [&](const ServerOptions& given) {
    std::unique_ptr<Device> device = open(given, failing);
    std::thread(Witness, address, std::cref(metrics), std::ref(failing)).detach();
    return device;
  }));
}

auto SawAnOrderlyFailure(const std::string& cause) {
  return AllOf(HasSubstr("before: OK"), HasSubstr("after: UNAVAILABLE, health 503"),
               HasSubstr(cause));
}

class LostDeviceDeathTest : public ::testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

std::unique_ptr<Device> OpenFailingCpu(const ServerOptions& /*options*/,
                                       std::atomic<bool>& failing) {
  return std::make_unique<HookedDevice>(std::make_unique<ScriptedDevice>(),
                                        [&](Device& real, int lane, JobList batch) {
                                          auto& scripted = static_cast<ScriptedDevice&>(real);
                                          scripted.fails = scripted.lost = failing.load();
                                          return real.Run(lane, batch);
                                        });
}

TEST_F(LostDeviceDeathTest, CallsMayBeRetriedHealthIsRedAndTheProcessFails) {
  EXPECT_EXIT(ServeAndWitness({}, OpenFailingCpu), ExitedWithCode(1),
              SawAnOrderlyFailure("an illegal address"));
}

// The real kernel is sent to read its pixels where the GPU has no memory.
std::unique_ptr<Device> OpenFailingGpu(const ServerOptions& options, std::atomic<bool>& failing) {
  return std::make_unique<HookedDevice>(
      OpenDevice(options).value(), [&](Device& real, int lane, JobList batch) {
        if (failing) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          auto* nowhere = reinterpret_cast<std::byte*>(uintptr_t{4096});
          Block& pixels = const_cast<JobBlocks*>(batch[0])->inputs[0];
          pixels = {{pixels.data, nowhere}, pixels.bytes, /*on_gpu=*/true};
        }
        return real.Run(lane, batch);
      });
}

TEST_F(LostDeviceDeathTest, TheSameFollowsAnIllegalAddressOnCuda) {
  const absl::Status gpu = testing::ServerProcess::Start({"--device=cuda"}).status();
  if (absl::StrContains(gpu.message(), "no CUDA device")) GTEST_SKIP() << gpu.message();
  EXPECT_EXIT(ServeAndWitness({.device = "cuda"}, OpenFailingGpu), ExitedWithCode(1),
              SawAnOrderlyFailure("illegal memory access"));
}

std::unique_ptr<Device> OpenHangingCpu(const ServerOptions& /*options*/,
                                       std::atomic<bool>& failing) {
  return std::make_unique<HookedDevice>(MakeCpuDevice(0),
                                        [&](Device& real, int lane, JobList batch) {
                                          if (failing) absl::SleepFor(absl::InfiniteDuration());
                                          return real.Run(lane, batch);
                                        });
}

TEST_F(LostDeviceDeathTest, ALaunchThatNeverEndsEndsTheProcess) {
  EXPECT_EXIT(ServeAndWitness({.stall_seconds = 1, .drain_seconds = 1}, OpenHangingCpu),
              ExitedWithCode(1), HasSubstr("--stall-seconds"));
}

TEST_F(ServerTest, AnIdleServerNoticesThatItsDeviceIsLost) {
  device->lost = true;
  while (fatal_errors == 0) absl::SleepFor(absl::Milliseconds(10));
  EXPECT_EQ(Health(), testing::kNotServing);
}

}  // namespace
}  // namespace gridsnip::server

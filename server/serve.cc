#include "gridsnip/server/serve.h"
#include "absl/time/clock.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "gridsnip/server/rpc/server.h"

namespace gridsnip::server {
namespace {

// A device that hangs would keep its calls, and so the process, for ever.
void ExitAtTheLatestAfter(absl::Duration time) {
  std::thread([time] {
    absl::SleepFor(time);
    LOG(ERROR) << "exiting without the calls that the device still holds";
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

}  // namespace

int Serve(const ServerOptions& options,
          absl::FunctionRef<absl::StatusOr<std::unique_ptr<Device>>(const ServerOptions&)> open) {
  // Threads inherit the mask, which leaves these signals to `sigwait`.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  absl::StatusOr<std::unique_ptr<Device>> device = open(options);
  if (!device.ok()) {
    LOG(ERROR) << device.status().message();
    return EXIT_FAILURE;
  }
  const std::string device_name = (*device)->description().name;

  std::atomic<bool> lost = false;
  absl::StatusOr<std::unique_ptr<Server>> server =
      Server::Start(options, *std::move(device), [&](const absl::Status& why) {
        LOG(ERROR) << "lost " << device_name << ": " << why.message();
        lost = true;
        ExitAtTheLatestAfter(absl::Seconds(options.drain_seconds + 1));
        kill(getpid(), SIGTERM);
      });
  if (!server.ok()) {
    LOG(ERROR) << server.status().message();
    return EXIT_FAILURE;
  }
  // Scripts wait for this line.
  std::cout << "gridsnip-server " GRIDSNIP_VERSION " is listening on " << (*server)->address()
            << " (pid " << getpid() << ") with " << device_name << '\n'
            << std::flush;

  int signal = 0;
  sigwait(&stop_signals, &signal);
  LOG(INFO) << "stopping; accepted calls have " << options.drain_seconds << " s to finish";
  server->reset();
  LOG(INFO) << "stopped";
  return lost ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace gridsnip::server

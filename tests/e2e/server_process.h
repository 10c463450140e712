#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gridsnip::testing {

// The gridsnip-server that lies beside this test's executable, on a free loopback port. The words
// of GRIDSNIP_SERVER_WRAPPER, such as a sanitizer's command line, are put before its own.
class ServerProcess {
 public:
  // Returns once the server listens. `flags` may override --listen and --device, which is "cpu".
  // If the server exits instead, the error holds its exit status and all that it printed.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(
      const std::vector<std::string>& flags = {});

  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  // Stops the server, and fails the test unless its exit status is 0.
  ~ServerProcess();

  // Sends `signal`, and returns the exit status.
  int Stop(int signal);

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] pid_t pid() const { return server_; }
  // All that it has printed.
  [[nodiscard]] std::string Output() const;
  // False if it has not printed `words` that often after two minutes.
  [[nodiscard]] bool AwaitOutput(const std::string& words, size_t times = 1) const;
  [[nodiscard]] int64_t ResidentBytes() const { return MemoryBytes("VmRSS:"); }
  [[nodiscard]] int64_t PeakResidentBytes() const { return MemoryBytes("VmHWM:"); }

 private:
  explicit ServerProcess(std::vector<std::string> command);
  bool HasExited();
  [[nodiscard]] int64_t MemoryBytes(const std::string& field) const;

  int output_;
  pid_t child_;
  // Differs from `child_` under a wrapper.
  pid_t server_;
  std::string address_;
  std::optional<int> exit_status_;
};

}  // namespace gridsnip::testing

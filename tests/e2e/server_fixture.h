#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "gridsnip/client/client.h"
#include "gridsnip/tests/e2e/raw_call.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {

// Matches a ServerProcess that refused to start.
inline auto ExitsSaying(const std::string& words) {
  return FailsWith(absl::StatusCode::kFailedPrecondition, words);
}

// Gives each test a server of its own, on the device that is its parameter.
class ServerFixture : public ::testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] virtual std::vector<std::string> Flags() const { return {}; }

  void SetUp() override {
    absl::StatusOr<std::unique_ptr<ServerProcess>> started = Start();
    if (absl::StrContains(started.status().message(), "no CUDA device")) {
      GTEST_SKIP() << started.status().message();
    }
    ASSERT_OK_AND_ASSIGN(server, std::move(started));
    client = Client(server->address());
  }

  // `more` comes after the fixture's flags.
  [[nodiscard]] absl::StatusOr<std::unique_ptr<ServerProcess>> Start(
      const std::vector<std::string>& more = {}) const {
    std::vector<std::string> flags = Flags();
    flags.insert(flags.end(), {"--device", GetParam()});
    flags.insert(flags.end(), more.begin(), more.end());
    return ServerProcess::Start(flags);
  }

  // Whatever a test did, all memory must come back.
  void TearDown() override {
    if (server == nullptr) return;
    EXPECT_TRUE(AwaitCounters(client, [](const ServerCounters& now) {
      return now.bytes_in_use == 0 && now.resident_tensors == 0 && now.resident_bytes_in_use == 0 &&
             now.shared_bytes_in_use == 0;
    }));
  }

  [[nodiscard]] ServerCounters Counters() const { return client.GetInfo().value().counters; }

  std::unique_ptr<ServerProcess> server;
  Client client;
};

}  // namespace gridsnip::testing

#define GRIDSNIP_ON_EACH_DEVICE(Suite)                                       \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, ::testing::Values("cpu", "cuda"), \
                           [](const auto& device) { return device.param; })

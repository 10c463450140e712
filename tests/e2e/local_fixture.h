#pragma once

#include <csignal>
#include <filesystem>
#include <future>
#include <string>
#include <vector>

#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"

namespace gridsnip::testing {

using Pending = std::future<absl::StatusOr<SampleReply>>;

inline auto IsNotFound(const std::string& words) {
  return FailsWith(absl::StatusCode::kNotFound, words);
}

inline void ExpectRight(const SampleRequest& request, const absl::StatusOr<SampleReply>& reply) {
  ASSERT_OK(reply);
  ExpectMatchesReference(request, *reply);
}

// A server on Unix sockets in a folder of its own, so that the next one can take its address.
class LocalFixture : public ServerFixture {
 protected:
  static constexpr char kSocket[] = "grpc.sock";
  static constexpr char kSharedSocket[] = "shared.sock";

  [[nodiscard]] std::vector<std::string> Flags() const override {
    return {"--listen", "unix:" + std::filesystem::absolute(kSocket).string(),
            "--shared-memory-socket", kSharedSocket};
  }

  void TearDown() override {
    ServerFixture::TearDown();
    server.reset();  // Before its folder goes.
  }

  void Restart(const std::vector<std::string>& more = {}, int signal = SIGTERM) {
    EXPECT_EQ(server->Stop(signal), signal == SIGKILL ? 128 + SIGKILL : 0) << server->Output();
    server = Start(more).value();
  }

 private:
  Workspace workspace_;
};

}  // namespace gridsnip::testing

// The whole server in this process, over a device that can be held up or made to fail.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <string>

#include "absl/synchronization/notification.h"
#include "gridsnip/server/rpc/server.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/raw_call.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::server {

using Pending = std::future<absl::StatusOr<SampleReply>>;

// The CPU. As on a GPU, each job needs scratch for its output; there is 32 MiB of that.
class ScriptedDevice final : public Device {
 public:
  ScriptedDevice() {
    description_.scratch_pool = std::make_shared<BufferPool>(
        [taken = std::make_shared<std::atomic<bool>>()](
            int64_t bytes) -> absl::StatusOr<BufferPool::Memory> {
          if (bytes > 32 << 20 || taken->exchange(true)) return PastLimit("out of device memory");
          return BufferPool::Memory(new std::byte[bytes], [taken](const std::byte* slab) {
            delete[] slab;
            *taken = false;
          });
        },
        BufferPool::Options{});
    description_.policy.max_cost = int64_t{1} << 30;
  }

  const Description& description() const override { return description_; }
  int64_t ScratchBytes(const JobBlocks& blocks) const override {
    return needs_scratch ? blocks.output.bytes : 0;
  }

  absl::Status Run(int lane, absl::Span<const JobBlocks* const> batch) override {
    if (hold_next.exchange(false)) {
      held.Notify();
      released.WaitForNotification();
    }
    if (hold_all) released.WaitForNotification();
    return fails ? absl::InternalError("the launch failed") : cpu_->Run(lane, batch);
  }

  absl::Status CheckHealth() override {
    return lost ? absl::InternalError("an illegal address") : absl::OkStatus();
  }

  std::atomic<bool> hold_next = false;
  std::atomic<bool> needs_scratch = true;
  std::atomic<bool> hold_all = false;
  absl::Notification held;
  absl::Notification released;
  std::atomic<bool> fails = false;
  std::atomic<bool> lost = false;

 private:
  std::unique_ptr<Device> cpu_ = MakeCpuDevice(0);
  Description description_ = cpu_->description();
};

class ServerTest : public ::testing::Test {
 protected:
  // Starts a request that keeps the device busy until `device->released`.
  Pending HoldDevice(const SampleRequest& request = testing::BoxesRequest(0)) {
    device->hold_next = true;
    Pending reply = client.SampleAsync(request);
    device->held.WaitForNotification();
    return reply;
  }

  [[nodiscard]] bool AwaitQueued(int64_t count) const {
    return testing::AwaitCounters(client, [&](const auto& now) { return now.queued == count; });
  }

  [[nodiscard]] std::string Health() const {
    return testing::CallOnce(server->address(), "", {testing::kHealthMethod}).value();
  }

  static constexpr char kSharedSocket[] = "shared.sock";

  testing::Workspace workspace;
  std::atomic<int> fatal_errors = 0;
  ScriptedDevice* device = new ScriptedDevice;
  std::unique_ptr<Server> server =
      Server::Start({.listen = {"127.0.0.1:0"}, .shared_memory_socket = kSharedSocket},
                    std::unique_ptr<Device>(device),
                    [this](const absl::Status&) { ++fatal_errors; })
          .value();
  Client client{server->address()};
};

}  // namespace gridsnip::server

// The default budgets, and which addresses count as this machine's own.
#include <filesystem>

#include "gridsnip/server/address.h"
#include "gridsnip/server/budgets.h"
#include "gridsnip/server/memory/host.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gtest/gtest.h"

namespace gridsnip::server {
namespace {

constexpr int64_t kGiB = 1 << 30;

void Put(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  testing::WriteFile(path, text);
}

TEST(HostMemoryTest, TheTightestGroupAboveTheProcessCounts) {
  const testing::Workspace workspace;
  const int64_t machine = HostMemoryLimit(".");
  EXPECT_GT(machine, kGiB / 2);
  Put("proc/self/cgroup", "0::/pods/a:b/server\n");
  Put("sys/fs/cgroup/pods/a:b/server/memory.max", "max\n");
  EXPECT_EQ(HostMemoryLimit("."), machine);
  Put("sys/fs/cgroup/pods/a:b/memory.max", "300000000\n");
  Put("sys/fs/cgroup/pods/memory.max", "400000000\n");
  Put("sys/fs/cgroup/other/memory.max", "1000\n");
  EXPECT_EQ(HostMemoryLimit("."), 300'000'000);
}

TEST(HostMemoryTest, AContainerSeesItsGroupAtTheTopInEitherVersion) {
  const testing::Workspace workspace;
  Put("proc/self/cgroup", "0::/\n");
  Put("sys/fs/cgroup/memory.max", "200000000\n");
  EXPECT_EQ(HostMemoryLimit("."), 200'000'000);
  Put("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
  Put("sys/fs/cgroup/memory/memory.limit_in_bytes", "100000000\n");
  Put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
  EXPECT_EQ(HostMemoryLimit("."), 100'000'000);
}

TEST(DefaultBudgetsTest, TogetherTheyLeaveRoomOnTheHostAndOnTheCard) {
  for (const int64_t host : {kGiB / 8, kGiB, 4 * kGiB, 1024 * kGiB}) {
    const ServerLimits cpu = WithDefaultBudgets({}, host, std::nullopt);
    EXPECT_GE(cpu.memory_bytes, std::min(host / 4, 8 * kGiB));
    EXPECT_LE(cpu.memory_bytes + cpu.resident_bytes + cpu.shared_bytes, host * 0.8);
    for (const int64_t card : {2 * kGiB, 80 * kGiB}) {
      const ServerLimits gpu = WithDefaultBudgets({}, host, card);
      EXPECT_GT(std::min({gpu.memory_bytes, gpu.resident_bytes, gpu.shared_bytes}), 0);
      EXPECT_LE(gpu.memory_bytes + gpu.shared_bytes, host * 0.6);
      EXPECT_LE(gpu.memory_bytes + gpu.resident_bytes, card * 0.8);
    }
  }
}

TEST(DefaultBudgetsTest, AGivenOneIsKept) {
  EXPECT_EQ(WithDefaultBudgets({.memory_bytes = 9 * kGiB}, kGiB, kGiB).memory_bytes, 9 * kGiB);
}

TEST(AddressTest, OnlyLoopbackAndUnixSocketsAreLocal) {
  for (const char* address :
       {"127.0.0.1:0", "127.8.9.1:80", "[::1]:5", "localhost:5", "unix:a", "unix-abstract:a"}) {
    EXPECT_TRUE(IsLocal(address)) << address;
  }
  for (const char* address :
       {"0.0.0.0:5", "[::]:5", ":5", "", "128.0.0.1:5", "127.0.0.1.example.com:5", "::1:5",
        "localhost.example.com:5", "dns:///0.0.0.0:5", "[::ffff:0.0.0.0]:5", "vsock:3:5"}) {
    EXPECT_FALSE(IsLocal(address)) << address;
  }
}

}  // namespace
}  // namespace gridsnip::server

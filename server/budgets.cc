#include "gridsnip/server/budgets.h"

#include <algorithm>

namespace gridsnip::server {
namespace {

// More would only lengthen the queue of an overloaded server.
constexpr int64_t kMostMemoryBytes = int64_t{8} << 30;
// The program and its threads; and with a GPU, CUDA's libraries and the JPEG decoder's buffers.
constexpr int64_t kCpuOverheadBytes = 64 << 20;
constexpr int64_t kGpuOverheadBytes = 768 << 20;

}  // namespace

ServerLimits WithDefaultBudgets(ServerLimits limits, int64_t host_bytes,
                                std::optional<int64_t> gpu_bytes) {
  const int64_t overhead = gpu_bytes ? kGpuOverheadBytes : kCpuOverheadBytes;
  const int64_t usable = std::max(host_bytes - overhead, host_bytes / 4);
  // The fifth that these leave is for what the allocator and the pools keep idle.
  int64_t memory = std::min(usable / 2, kMostMemoryBytes);
  int64_t resident = usable / 5;
  const int64_t shared = usable / 10;
  if (gpu_bytes) {
    // A running request has a twin on the GPU. The host keeps an entry for each resident tensor.
    memory = std::min(memory, *gpu_bytes * 2 / 5);
    resident = std::min(usable, *gpu_bytes * 2 / 5);
  }
  if (limits.memory_bytes == 0) limits.memory_bytes = memory;
  if (limits.resident_bytes == 0) limits.resident_bytes = resident;
  if (limits.shared_bytes == 0) limits.shared_bytes = shared;
  return limits;
}

}  // namespace gridsnip::server

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/server/batching/batch_queue.h"
#include "gridsnip/server/engine/job.h"
#include "gridsnip/server/memory/buffer_pool.h"

namespace gridsnip::server {

// All that differs between the CPU and a GPU. Thread-safe.
class Device {
 public:
  struct Description {
    std::string name;
    BatchPolicy policy;
    // A job costs its bytes, plus its work divided by this.
    int64_t work_per_byte = 1;
    // For inputs and outputs. Pinned, for a GPU.
    std::shared_ptr<BufferPool> host_pool;
    // For what a job needs only while it runs.
    std::shared_ptr<BufferPool> scratch_pool;
  };

  virtual ~Device() = default;
  [[nodiscard]] virtual const Description& description() const = 0;
  [[nodiscard]] virtual int64_t ScratchBytes(const Job::Sizes& sizes) const = 0;

  // Runs jobs that share a launch. Their inputs and outputs are from the host pool, and their
  // workspaces are their scratch. Whatever the status, nothing uses those once this returns. One
  // thread at a time uses each lane.
  virtual absl::Status Run(int lane, absl::Span<const JobMemory> batch) = 0;

  // After a failure: an error if the device will never work again in this process. May be slow.
  virtual absl::Status CheckHealth() = 0;
};

// `kept_bytes` is for each of the device's pools.
std::unique_ptr<Device> MakeCpuDevice(int64_t kept_bytes);

// NOT_FOUND when there is no such GPU, or the build has no CUDA.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, int64_t kept_bytes);

}  // namespace gridsnip::server

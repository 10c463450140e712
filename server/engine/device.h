#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/server/batching/batch_queue.h"
#include "gridsnip/server/engine/job.h"
#include "gridsnip/server/engine/jpeg_decoder.h"
#include "gridsnip/server/memory/block.h"
#include "gridsnip/server/memory/buffer_pool.h"

namespace gridsnip::server {

// A job and the memory that it holds. Each block is on the host or on the device's GPU.
struct JobBlocks {
  const Job* job = nullptr;
  std::vector<Block> inputs;
  Block output;
  Buffer scratch;
};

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
    // For what stays between calls, which would otherwise break up the scratch.
    std::shared_ptr<BufferPool> resident_pool;
    // Whether the last two are a GPU's memory.
    bool is_gpu = false;
    // Null when the host decodes every file.
    std::shared_ptr<JpegDecoder> jpeg_decoder;
    // What was free on the GPU when it was opened.
    std::optional<int64_t> gpu_bytes;
  };

  virtual ~Device() = default;
  [[nodiscard]] virtual const Description& description() const = 0;
  [[nodiscard]] virtual int64_t ScratchBytes(const JobBlocks& blocks) const = 0;

  // Runs jobs that share a launch. Whatever the status, nothing uses their memory once this
  // returns. One thread at a time uses each lane.
  virtual absl::Status Run(int lane, absl::Span<const JobBlocks* const> batch) = 0;

  // Copies `block` to host memory, and waits for that.
  virtual absl::Status Read(const Block& block, void* to) {
    std::memcpy(to, block.data.get(), block.bytes);
    return absl::OkStatus();
  }

  // The same host memory, within the device's direct reach for as long as it has a user.
  virtual absl::StatusOr<Block> Pin(Block block) { return block; }

  // After a failure: an error if the device will never work again in this process. May be slow.
  virtual absl::Status CheckHealth() = 0;
};

// `kept_bytes` is for each of the device's pools.
std::unique_ptr<Device> MakeCpuDevice(int64_t kept_bytes);

// NOT_FOUND when there is no such GPU, or the build has no CUDA.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, int64_t kept_bytes,
                                                       JpegBackend jpeg_backend);

}  // namespace gridsnip::server

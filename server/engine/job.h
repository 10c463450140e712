#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/sample.h"
#endif

namespace gridsnip::server {

class Job;

// Where an input will start, among a job's input blocks.
struct Input {
  size_t block = 0;
  int64_t offset = 0;
};

// A job's memory, as the device that runs it sees that.
struct JobMemory {
  const Job* job = nullptr;
  absl::InlinedVector<const std::byte*, 4> input_blocks;
  std::byte* output = nullptr;
  std::byte* workspace = nullptr;

  [[nodiscard]] const std::byte* At(Input input) const {
    return input_blocks[input.block] + input.offset;
  }
};

// One checked request of any operation: it reads some blocks of memory and writes another.
class Job {
 public:
  struct Sizes {
    // Of all that is not resident.
    int64_t input_bytes = 0;
    int64_t output_bytes = 0;
    int64_t cpu_workspace_bytes = 0;
    int64_t cuda_workspace_bytes = 0;
    // Samples taken, or the like.
    int64_t work = 0;
    // Otherwise a kernel may also clear the output, or add to it.
    bool stores_output_once = false;
  };

  virtual ~Job() = default;
  [[nodiscard]] virtual Sizes sizes() const = 0;
  [[nodiscard]] virtual bool SharesLaunchWith(const Job& other) const = 0;

  // Each runs a whole batch of jobs that share a launch with this one.
  virtual void RunOnCpu(absl::Span<const JobMemory> batch) const = 0;
#ifdef GRIDSNIP_HAS_CUDA
  virtual absl::Status EnqueueOnCuda(absl::Span<const JobMemory> batch, cuda::UploadTables upload,
                                     cudaStream_t stream) const = 0;
#endif
};

}  // namespace gridsnip::server

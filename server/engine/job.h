#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/sample.h"
#endif

namespace gridsnip::server {

class Job;

// A job's three buffers, on the device that runs it.
struct JobMemory {
  const Job* job = nullptr;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  std::byte* workspace = nullptr;
};

// One checked request of any operation: it reads one buffer and writes another.
class Job {
 public:
  struct Sizes {
    int64_t input_bytes = 0;
    int64_t output_bytes = 0;
    int64_t cpu_workspace_bytes = 0;
    int64_t cuda_workspace_bytes = 0;
    // Samples taken, or the like.
    int64_t work = 0;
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

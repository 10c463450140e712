// Runs the jobs of several tasks as one launch, in which each has a run of blocks.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/status.h"
#include "gridsnip/kernels/cuda/upload.h"

namespace gridsnip::cuda {

template <typename Job>
struct BlockJob {
  Job job;
  // In a list, the job's first block. Once found, this block's number among the job's.
  uint32_t block;
};

template <typename Job>
struct JobList {
  // A single job travels in the kernel's arguments.
  BlockJob<Job> only;
  const BlockJob<Job>* uploaded;
  uint32_t count;

  [[nodiscard]] __device__ __forceinline__ BlockJob<Job> Find() const {
    if (count == 1) return {only.job, blockIdx.x};
    uint32_t first = 0;
    for (uint32_t left = count; left > 1; left -= left / 2) {
      if (uploaded[first + left / 2].block <= blockIdx.x) first += left / 2;
    }
    return {uploaded[first].job, blockIdx.x - uploaded[first].block};
  }
};

template <typename Job>
class JobLaunch {
 public:
  void Add(const Job& job, int64_t blocks) {
    if (blocks > 0) jobs_.push_back({job, static_cast<uint32_t>(blocks_)});
    blocks_ += blocks;
  }

  // `action` words an error.
  absl::Status Run(void (*kernel)(JobList<Job>), int threads, int shared_bytes, UploadTables upload,
                   cudaStream_t stream, std::string_view action) const {
    if (blocks_ == 0) return absl::OkStatus();
    if (blocks_ > std::numeric_limits<int32_t>::max()) {
      return PastLimit("the launch has ", blocks_, " tiles; the limit is 2^31");
    }
    JobList<Job> list = {jobs_[0], nullptr, static_cast<uint32_t>(jobs_.size())};
    if (jobs_.size() > 1) {
      GRIDSNIP_ASSIGN_OR_RETURN(const void* uploaded,
                                upload({reinterpret_cast<const std::byte*>(jobs_.data()),
                                        jobs_.size() * sizeof(jobs_[0])}));
      list.uploaded = static_cast<const BlockJob<Job>*>(uploaded);
    }
    kernel<<<blocks_, threads, shared_bytes, stream>>>(list);
    return ToStatus(cudaGetLastError(), action);
  }

 private:
  std::vector<BlockJob<Job>> jobs_;
  int64_t blocks_ = 0;
};

}  // namespace gridsnip::cuda

#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "gridsnip/kernels/cuda/region_indices.h"
#include "gridsnip/kernels/cuda/status.h"
#include "gridsnip/kernels/fault.h"

namespace gridsnip::cuda {
namespace {

constexpr int kThreads = 256;

// Counts are few beside indices, so every block sums them all, a batch at a time, and then fills
// its share of that batch's indices.
__global__ void __launch_bounds__(kThreads)
    CountsToIndicesKernel(const int64_t* counts, int64_t sources, int64_t* indices, int64_t regions,
                          Fault* fault) {
  using Scan = cub::BlockScan<int64_t, kThreads>;
  __shared__ Scan::TempStorage scan_storage;
  __shared__ int64_t ends[kThreads];
  const int64_t step = int64_t{gridDim.x} * kThreads;
  const int64_t own = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  int64_t region = own;
  int64_t done = 0;
  bool bad = false;
  for (int64_t first = 0; first < sources && !bad; first += kThreads) {
    const int64_t count = first + threadIdx.x < sources ? counts[first + threadIdx.x] : 0;
    bad = __syncthreads_or(count < 0 || count > regions);
    int64_t total = 0;
    Scan(scan_storage).InclusiveSum(bad ? 0 : count, ends[threadIdx.x], total);
    __syncthreads();
    for (; region < min(done + total, regions); region += step) {
      int source = 0;
      for (int half = kThreads / 2; half > 0; half /= 2) {
        if (ends[source + half - 1] <= region - done) source += half;
      }
      indices[region] = first + source;
    }
    done += total;
  }
  if (!bad && done == regions) return;
  if (own == 0) Report(fault, {Problem::kBadCounts});
  for (region = own; region < regions; region += step) indices[region] = -1;
}

}  // namespace

absl::Status CountsToIndices(absl::Span<const int64_t> counts, absl::Span<int64_t> indices,
                             Fault* fault, cudaStream_t stream) {
  constexpr size_t kMostBlocks = 128;
  CountsToIndicesKernel<<<std::min(indices.size() / kThreads + 1, kMostBlocks), kThreads, 0,
                          stream>>>(counts.data(), counts.size(), indices.data(), indices.size(),
                                    fault);
  return ToStatus(cudaGetLastError(), "launch the kernel that expands counts");
}

}  // namespace gridsnip::cuda

// Turns pairs, or neighbours that are to be inverted, into the table that the convolution reads.
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/sparse_conv.h"
#include "gridsnip/kernels/cuda/status.h"
#include "gridsnip/kernels/fault.h"

namespace gridsnip::cuda {
namespace {

constexpr int kThreads = 256;

struct Listing {
  GivenRulebook given;
  int32_t* neighbours;
  Fault* fault;
  uint32_t length;
  uint32_t inputs;
  uint32_t outputs;
  uint32_t blocks_per_tap;
  bool has_pairs;
  bool inverse;
};

__global__ void __launch_bounds__(kThreads) ListKernel(Listing job) {
  const auto tap = static_cast<int32_t>(blockIdx.x / job.blocks_per_tap);
  const uint32_t entry = blockIdx.x % job.blocks_per_tap * kThreads + threadIdx.x;
  uint32_t input = entry;
  uint32_t output = 0;
  if (job.has_pairs) {
    const uint32_t count = job.given.counts[tap];
    if (count > job.length) return Report(job.fault, {Problem::kBadPairCount, tap});
    if (entry >= count) return;
    const int32_t* pair = job.given.pairs_or_neighbours + int64_t{tap} * 2 * job.length + entry;
    input = pair[job.inverse ? job.length : 0];
    output = pair[job.inverse ? 0 : job.length];
  } else {
    if (entry >= job.length) return;
    output = job.given.pairs_or_neighbours[int64_t{tap} * job.length + entry];
    if (output == ~0U) return;
  }
  if (input >= job.inputs || output >= job.outputs) {
    return Report(job.fault, {job.has_pairs ? Problem::kBadPair : Problem::kBadNeighbour, tap});
  }
  if (atomicExch(&job.neighbours[int64_t{tap} * job.outputs + output], input) != -1) {
    Report(job.fault, {Problem::kRepeatedOutput, tap});
  }
}

}  // namespace

absl::Status ListNeighbours(const SparseConvPlan& plan, GivenRulebook given, int32_t* neighbours,
                            Fault* fault, cudaStream_t stream) {
  GRIDSNIP_RETURN_IF_ERROR(ToStatus(
      cudaMemsetAsync(neighbours, 0xff, plan.neighbours_bytes, stream), "clear the neighbours"));
  // At least one, which checks the count.
  const uint32_t blocks_per_tap = plan.rulebook_length / kThreads + 1;
  ListKernel<<<blocks_per_tap * plan.taps, kThreads, 0, stream>>>(
      {.given = given,
       .neighbours = neighbours,
       .fault = fault,
       .length = static_cast<uint32_t>(plan.rulebook_length),
       .inputs = static_cast<uint32_t>(plan.inputs),
       .outputs = static_cast<uint32_t>(plan.outputs),
       .blocks_per_tap = blocks_per_tap,
       .has_pairs = plan.has_pairs,
       .inverse = plan.inverse});
  return ToStatus(cudaGetLastError(), "launch the kernel that lists neighbours");
}

}  // namespace gridsnip::cuda

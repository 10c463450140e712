#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "gridsnip/kernels/cuda/job_list.cuh"
#include "gridsnip/kernels/cuda/rulebook.h"
#include "gridsnip/kernels/cuda/voxel_table.cuh"
#include "gridsnip/kernels/fault.h"

namespace gridsnip::cuda {
namespace {

constexpr int kThreads = 256;
constexpr uint64_t kEmpty = VoxelTable::kEmpty;

int64_t BlocksFor(int64_t count) { return DivideUp<int64_t>(count, kThreads); }

absl::Status Empty(void* slots, int64_t bytes, cudaStream_t stream) {
  return ToStatus(cudaMemsetAsync(slots, 0xff, bytes, stream), "clear a hash table");
}

struct RulebookJob {
  VoxelWindow window;
  VoxelTable table;
  const int32_t* outputs;
  int32_t* neighbours;
  Fault* fault;
  uint32_t input_count;
  uint32_t output_count;
};

__global__ void __launch_bounds__(kThreads) InsertKernel(JobList<RulebookJob> jobs) {
  const auto [job, block] = jobs.Find();
  const uint32_t input = block * kThreads + threadIdx.x;
  if (input >= job.input_count) return;
  const auto index = static_cast<int32_t>(input);
  const Voxel voxel = job.window.Read(job.table.coordinates, index);
  if (!job.window.HoldsInput(voxel)) return Report(job.fault, {Problem::kVoxelOutside, index});
  if (!job.table.Insert(job.window, voxel, index)) {
    Report(job.fault, {Problem::kRepeatedVoxel, index});
  }
}

// A block takes some outputs through one row of taps.
__global__ void __launch_bounds__(kThreads) FindKernel(JobList<RulebookJob> jobs) {
  const auto [job, block] = jobs.Find();
  const VoxelWindow& window = job.window;
  const uint32_t rows = window.kernel[0] * window.kernel[1];
  const uint32_t output = block / rows * kThreads + threadIdx.x;
  if (output >= job.output_count) return;
  const Voxel voxel = window.Read(job.outputs, output);
  int32_t tap = block % rows * window.kernel[2];
  for (Extents offset = window.OffsetOf(tap); offset[2] < window.kernel[2]; ++offset[2], ++tap) {
    Voxel input;
    job.neighbours[int64_t{tap} * job.output_count + output] =
        window.InputOf(voxel, offset, input) ? job.table.Find(window, input) : -1;
  }
}

// Both start as -1, like the slots of the set that follows them.
struct KeyTotals {
  long long last_index;
  long long key_bits;
};

// Lists each output's key once, in no order.
__global__ void __launch_bounds__(kThreads)
    ListKeysKernel(VoxelWindow window, const int32_t* inputs, uint32_t count, uint64_t seed,
                   uint64_t mask, KeyTotals* totals, uint64_t* keys) {
  const uint32_t input = blockIdx.x * kThreads + threadIdx.x;
  if (input >= count) return;
  const Voxel voxel = window.Read(inputs, input);
  if (!window.HoldsInput(voxel)) return;
  auto* slots = reinterpret_cast<uint64_t*>(totals + 1);
  long long greatest = -1;
  window.ForEachOutputKey(voxel, [&](int64_t key) {
    greatest = max(greatest, static_cast<long long>(key));
    uint64_t held = 0;
    uint64_t at = Scramble(key ^ seed);
    do {
      held = VoxelTable::Claim(&slots[at++ & mask], key);
    } while (held != kEmpty && held != static_cast<uint64_t>(key));
    if (held != kEmpty) return;
    keys[atomicAdd(reinterpret_cast<unsigned long long*>(&totals->last_index), 1) + 1] = key;
  });
  // Only the number of bits matters, so most threads have nothing to add.
  const long long bits = greatest < 0 ? -1 : 64 - __clzll(greatest | 1);
  if (bits > __ldcg(&totals->key_bits)) atomicMax(&totals->key_bits, bits);
}

__global__ void __launch_bounds__(kThreads)
    WriteVoxelsKernel(VoxelWindow window, const uint64_t* keys, uint32_t count, int32_t* outputs) {
  const uint32_t output = blockIdx.x * kThreads + threadIdx.x;
  if (output < count) window.Write(window.OutputWithKey(keys[output]), outputs, output);
}

absl::StatusOr<const uint64_t*> Sorted(uint64_t* keys, uint64_t* spare, int32_t count, int bits,
                                       Allocate scratch, cudaStream_t stream) {
  cub::DoubleBuffer<uint64_t> buffers(keys, spare);
  size_t bytes = 0;
  const auto sort = [&](void* storage) {
    return ToStatus(cub::DeviceRadixSort::SortKeys(storage, bytes, buffers, count, 0, bits, stream),
                    "sort the outputs");
  };
  GRIDSNIP_RETURN_IF_ERROR(sort(nullptr));
  GRIDSNIP_RETURN_IF_ERROR(sort(scratch(static_cast<int64_t>(bytes))));
  return buffers.Current();
}

}  // namespace

absl::StatusOr<int32_t> OutputVoxels(const RulebookPlan& plan, const int32_t* inputs,
                                     Allocate scratch, Allocate result, cudaStream_t stream) {
  const int64_t most = int64_t{plan.inputs} * plan.reach;
  const uint64_t slots = std::bit_ceil<uint64_t>(most + most / 4 + 1);
  const int64_t set_bytes = sizeof(KeyTotals) + slots * sizeof(uint64_t);
  auto* totals = static_cast<KeyTotals*>(scratch(set_bytes + most * sizeof(uint64_t)));
  auto* set = reinterpret_cast<uint64_t*>(totals + 1);
  KeyTotals found = {-1, -1};
  if (most > 0) {
    GRIDSNIP_RETURN_IF_ERROR(Empty(totals, set_bytes, stream));
    ListKeysKernel<<<BlocksFor(plan.inputs), kThreads, 0, stream>>>(
        plan.window, inputs, plan.inputs, plan.seed, slots - 1, totals, set + slots);
    GRIDSNIP_RETURN_IF_ERROR(ToStatus(cudaGetLastError(), "launch the kernel that lists outputs"));
    GRIDSNIP_RETURN_IF_ERROR(
        ToStatus(cudaMemcpyAsync(&found, totals, sizeof(found), cudaMemcpyDeviceToHost, stream),
                 "count the outputs"));
    GRIDSNIP_RETURN_IF_ERROR(ToStatus(cudaStreamSynchronize(stream), "count the outputs"));
  }
  if (!std::in_range<int32_t>(found.last_index + 1)) {
    return PastLimit("there are ", found.last_index + 1, " outputs; the limit is 2^31");
  }
  const auto count = static_cast<int32_t>(found.last_index + 1);
  auto* outputs = static_cast<int32_t*>(
      result(int64_t{count} * (plan.window.dimensions + 1) * int64_t{sizeof(int32_t)}));
  if (count == 0) return 0;
  GRIDSNIP_ASSIGN_OR_RETURN(const uint64_t* keys,
                            Sorted(set + slots, set, count, found.key_bits, scratch, stream));
  WriteVoxelsKernel<<<BlocksFor(count), kThreads, 0, stream>>>(plan.window, keys, count, outputs);
  GRIDSNIP_RETURN_IF_ERROR(ToStatus(cudaGetLastError(), "launch the kernel that writes outputs"));
  return count;
}

absl::Status FindNeighbours(absl::Span<const RulebookTask> tasks, UploadTables upload,
                            cudaStream_t stream) {
  JobLaunch<RulebookJob> insert;
  JobLaunch<RulebookJob> find;
  for (const RulebookTask& task : tasks) {
    const RulebookPlan& plan = *task.plan;
    const RulebookJob job = {
        .window = plan.window,
        .table = {static_cast<uint64_t*>(task.workspace), static_cast<uint64_t>(plan.slots - 1),
                  plan.seed, task.inputs},
        .outputs = task.outputs,
        .neighbours = task.neighbours,
        .fault = task.fault,
        .input_count = static_cast<uint32_t>(plan.inputs),
        .output_count = static_cast<uint32_t>(task.output_count)};
    GRIDSNIP_RETURN_IF_ERROR(Empty(task.workspace, plan.workspace_bytes(), stream));
    insert.Add(job, BlocksFor(plan.inputs));
    find.Add(job, BlocksFor(task.output_count) * (plan.taps / plan.window.kernel[2]));
  }
  GRIDSNIP_RETURN_IF_ERROR(insert.Run(InsertKernel, kThreads, 0, upload, stream,
                                      "launch the kernel that hashes voxels"));
  return find.Run(FindKernel, kThreads, 0, upload, stream,
                  "launch the kernel that finds neighbours");
}

}  // namespace gridsnip::cuda

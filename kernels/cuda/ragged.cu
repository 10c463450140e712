// The output is cut into tiles of equal bytes, whatever its rows are like. A thread writes 16 bytes
// at a time, which it puts together from the largest units that the items' size and addresses
// allow.
#include <bit>
#include <cstring>

#include "gridsnip/kernels/cuda/job_list.cuh"
#include "gridsnip/kernels/cuda/ragged.h"
#include "gridsnip/kernels/fault.h"

namespace gridsnip::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kVectorsPerThread = 4;
constexpr int kVectorBytes = sizeof(uint4);
constexpr int64_t kTileBytes = kThreads * kVectorsPerThread * kVectorBytes;

// Lengths are in units.
struct RaggedJob {
  const void* values;
  const int64_t* row_splits;
  const void* default_value;
  void* output;
  Fault* fault;
  uint64_t default_bits;
  int64_t items;
  int64_t item_length;
  int64_t row_length;
  int32_t rows;
  int8_t unit_bytes;
  int8_t element_bytes;
  bool default_is_item;
};

// A place in a run of equal periods.
struct Place {
  int64_t period;
  int64_t offset;

  static __device__ __forceinline__ Place At(int64_t position, int64_t length) {
    return {position / length, position % length};
  }

  // At most a tile further on, which needs no 64-bit division.
  [[nodiscard]] __device__ __forceinline__ Place After(uint32_t distance, int64_t length) const {
    const int64_t ahead = offset + distance;
    const uint32_t periods = length > kTileBytes
                                 ? ahead >= length
                                 : static_cast<uint32_t>(ahead) / static_cast<uint32_t>(length);
    return {period + periods, ahead - periods * length};
  }
};

// Where a row's values start, and how far they go.
struct RowValues {
  int64_t start = 0;
  int64_t length = 0;
};

__device__ __forceinline__ RowValues ValuesOf(const RaggedJob& job, int64_t row) {
  if (row >= job.rows) return {};
  const int64_t begin = __ldg(job.row_splits + row);
  const int64_t end = __ldg(job.row_splits + row + 1);
  if (begin < 0 || begin > end || end > job.items || (row == 0 && begin != 0) ||
      (row == job.rows - 1 && end != job.items)) {
    Report(job.fault, {Problem::kBadRowSplit, static_cast<int32_t>(row)});
    return {};
  }
  return {begin * job.item_length, (end - begin) * job.item_length};
}

// A scalar default, repeated to fill a unit.
template <typename Unit>
__device__ __forceinline__ Unit RepeatedDefault(const RaggedJob& job) {
  uint64_t bits = job.default_bits;
  if (job.default_value != nullptr) {
    bits = 0;
    for (int i = 0; i < job.element_bytes; ++i) {
      bits |= uint64_t{static_cast<const uint8_t*>(job.default_value)[i]} << 8 * i;
    }
  }
  for (int width = 8 * job.element_bytes; width < 64; width *= 2) {
    bits = (bits & ((uint64_t{1} << width) - 1)) | bits << width;
  }
  const uint64_t twice[2] = {bits, bits};
  Unit unit;
  memcpy(&unit, twice, sizeof(unit));
  return unit;
}

template <typename Unit>
__device__ __forceinline__ void WriteTile(const RaggedJob& job, uint32_t tile) {
  constexpr int kUnits = kVectorBytes / sizeof(Unit);
  struct alignas(kVectorBytes) Vector {
    Unit units[kUnits];
  };
  const int64_t first = tile * (kTileBytes / int64_t{sizeof(Unit)});
  const Place first_in_row = Place::At(first, job.row_length);
  const Place first_in_item =
      job.default_is_item ? Place::At(first_in_row.offset, job.item_length) : Place{};
  const Unit scalar = RepeatedDefault<Unit>(job);
  const auto distance = [](int v) { return (v * kThreads + threadIdx.x) * kUnits; };

  const auto read = [&](int v) {
    Place in_row = first_in_row.After(distance(v), job.row_length);
    int64_t in_item =
        job.default_is_item ? first_in_item.After(distance(v), job.item_length).offset : 0;
    RowValues row = ValuesOf(job, in_row.period);
    Vector vector;
#pragma unroll
    for (int u = 0; u < kUnits; ++u) {
      if (u > 0 && ++in_item == job.item_length) in_item = 0;
      if (u > 0 && ++in_row.offset == job.row_length) {
        in_row = {in_row.period + 1, 0};
        row = ValuesOf(job, in_row.period);
      }
      const bool kept = in_row.offset < row.length;
      const Unit* from = kept ? static_cast<const Unit*>(job.values) + row.start + in_row.offset
                              : static_cast<const Unit*>(job.default_value) + in_item;
      vector.units[u] = kept || job.default_is_item ? __ldg(from) : scalar;
    }
    return vector;
  };
  const auto write = [&](int v, const Vector& vector) {
    const int64_t left = job.rows * job.row_length - first - distance(v);
    Unit* to = static_cast<Unit*>(job.output) + first + distance(v);
    if (left >= kUnits) return __stcs(reinterpret_cast<uint4*>(to), std::bit_cast<uint4>(vector));
#pragma unroll
    for (int u = 0; u < kUnits; ++u) {
      if (u < left) to[u] = vector.units[u];
    }
  };

  // Wide units need several vectors in flight to keep the memory busy.
  constexpr int kAtOnce = kUnits <= 2 ? kVectorsPerThread : 1;
#pragma unroll 1
  for (int done = 0; done < kVectorsPerThread; done += kAtOnce) {
    Vector vectors[kAtOnce];
#pragma unroll
    for (int v = 0; v < kAtOnce; ++v) vectors[v] = read(done + v);
#pragma unroll
    for (int v = 0; v < kAtOnce; ++v) write(done + v, vectors[v]);
  }
}

__global__ void __launch_bounds__(kThreads, 4) RaggedKernel(JobList<RaggedJob> jobs) {
  const auto [job, tile] = jobs.Find();
  if (job.unit_bytes == 16) return WriteTile<uint4>(job, tile);
  if (job.unit_bytes == 8) return WriteTile<uint2>(job, tile);
  if (job.unit_bytes == 4) return WriteTile<uint32_t>(job, tile);
  if (job.unit_bytes == 2) return WriteTile<uint16_t>(job, tile);
  WriteTile<uint8_t>(job, tile);
}

RaggedJob JobOf(const RaggedTask& task) {
  const RaggedPlan& plan = *task.plan;
  const uint64_t multiples =
      kVectorBytes | plan.item_bytes | reinterpret_cast<uintptr_t>(task.values) |
      (plan.default_is_item ? reinterpret_cast<uintptr_t>(task.default_value) : 0);
  const int unit_bytes = 1 << std::countr_zero(multiples);
  return {.values = task.values,
          .row_splits = task.row_splits,
          .default_value = task.default_value,
          .output = task.output,
          .fault = task.fault,
          .default_bits = task.default_bits,
          .items = plan.items,
          .item_length = plan.item_bytes / unit_bytes,
          .row_length = plan.columns * plan.item_bytes / unit_bytes,
          .rows = static_cast<int32_t>(plan.rows),
          .unit_bytes = static_cast<int8_t>(unit_bytes),
          .element_bytes = static_cast<int8_t>(ElementSize(plan.type)),
          .default_is_item = plan.default_is_item && task.default_value != nullptr};
}

}  // namespace

absl::Status RaggedToDense(absl::Span<const RaggedTask> tasks, UploadTables upload,
                           cudaStream_t stream) {
  JobLaunch<RaggedJob> launch;
  for (const RaggedTask& task : tasks) {
    launch.Add(JobOf(task), DivideUp(task.plan->output_bytes, kTileBytes));
  }
  return launch.Run(RaggedKernel, kThreads, 0, upload, stream, "launch the ragged kernel");
}

}  // namespace gridsnip::cuda

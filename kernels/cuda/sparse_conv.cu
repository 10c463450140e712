#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <bit>

#include "gridsnip/kernels/cuda/job_list.cuh"
#include "gridsnip/kernels/cuda/pixels.cuh"
#include "gridsnip/kernels/cuda/sparse_conv.h"
#include "gridsnip/kernels/cuda/sparse_sums.cuh"

namespace gridsnip::cuda {
namespace {

constexpr int kNarrowestTile = 16;
// The registers that sums take limit a tile's rows to this.
constexpr int kWidestTileBytes = 256;

template <typename T, typename Sum, int kCount>
__device__ __forceinline__ void Store(const SparseJob& job, uint32_t output, int column,
                                      const Run<Sum, kCount>& sums) {
  const int columns = job.out_channels - column;
  if (output >= job.outputs || columns <= 0) return;
  Run<T, kCount> run;
#pragma unroll
  for (int n = 0; n < kCount; ++n) {
    Sum sum = sums.values[n];
    if (job.bias != nullptr && n < columns) {
      sum += static_cast<Sum>(__ldg(static_cast<const T*>(job.bias) + column + n));
    }
    run.values[n] = static_cast<T>(job.relu && sum < 0 ? 0 : sum);
  }
  T* to = static_cast<T*>(job.output) + int64_t{output} * job.out_channels + column;
  if (job.output_aligned) {
    *reinterpret_cast<Run<T, kCount>*>(to) = run;
    return;
  }
#pragma unroll
  for (int n = 0; n < kCount; ++n) {
    if (n < columns) to[n] = run.values[n];
  }
}

template <typename Tile>
__global__ void __launch_bounds__(Tile::kThreads) SparseConvKernel(JobList<SparseJob> jobs) {
  extern __shared__ __align__(128) std::byte shared[];
  auto* stages = reinterpret_cast<typename Tile::Stage*>(shared);
  const BlockJob<SparseJob> found = jobs.Find();
  const SparseJob& job = found.job;
  const uint32_t tiles_across = DivideUp(job.out_channels, Tile::kColumns);
  const uint32_t first_output = found.block / tiles_across * Tile::kRows;
  const int first_column = found.block % tiles_across * Tile::kColumns;
  const auto steps = static_cast<int>(DivideUp<int64_t>(
      int64_t{job.taps} * DivideUp(job.in_channels, Tile::kPerChunk), Tile::kStepChunks));

  FeatureLoader<Tile> features(job, first_output);
  FilterLoader<Tile> filters(job, first_column);
  WarpSums<Tile> sums;
  constexpr int kAhead = Tile::kStages - 1;
  // A bit for each step under way, the newest lowest: whether this warp has anything to add.
  uint32_t has_features = 0;
  int filling = 0;
#pragma unroll 1
  for (int step = -kAhead; step < steps; ++step) {
    __pipeline_wait_prior(kAhead - 1);
    __syncthreads();
    has_features <<= 1;
    if (step + kAhead < steps) {
      has_features |= features.StartStep(stages[filling]);
      filters.StartStep(stages[filling]);
    }
    __pipeline_commit();
    filling = filling == kAhead ? 0 : filling + 1;
    if (has_features >> kAhead & 1) sums.Add(stages[filling]);
  }
  sums.ForEachRun([&](int row, int column, const auto& run) {
    Store<typename Tile::Value>(job, first_output + row, first_column + column, run);
  });
}

int TileColumns(const SparseConvPlan& plan) {
  return std::clamp<int64_t>(std::bit_ceil<uint32_t>(plan.out_channels), kNarrowestTile,
                             kWidestTileBytes / ElementSize(plan.type));
}

SparseJob JobOf(const SparseConvTask& task) {
  const SparseConvPlan& plan = *task.plan;
  const auto aligned = [&](const void* rows, int64_t channels) {
    return (reinterpret_cast<uintptr_t>(rows) | channels * ElementSize(plan.type)) % kChunkBytes ==
           0;
  };
  return {.features = task.features,
          .filters = task.filters,
          .bias = task.bias,
          .neighbours = task.neighbours,
          .output = task.output,
          .fault = task.fault,
          .inputs = static_cast<uint32_t>(plan.inputs),
          .outputs = static_cast<uint32_t>(plan.outputs),
          .taps = plan.taps,
          .in_channels = plan.in_channels,
          .out_channels = plan.out_channels,
          .relu = plan.relu,
          .features_aligned = aligned(task.features, plan.in_channels),
          .filters_aligned = aligned(task.filters, plan.out_channels),
          .output_aligned = aligned(task.output, plan.out_channels)};
}

template <typename T, int kColumns = kNarrowestTile>
absl::Status Launch(absl::Span<const SparseConvTask> tasks, UploadTables upload,
                    cudaStream_t stream) {
  if constexpr (kColumns * sizeof(T) < kWidestTileBytes) {
    if (TileColumns(*tasks[0].plan) > kColumns)
      return Launch<T, 2 * kColumns>(tasks, upload, stream);
  }
  using Tile = SparseTile<T, kColumns>;
  JobLaunch<SparseJob> launch;
  for (const SparseConvTask& task : tasks) {
    launch.Add(JobOf(task), DivideUp<int64_t>(task.plan->outputs, Tile::kRows) *
                                DivideUp<int64_t>(task.plan->out_channels, kColumns));
  }
  constexpr auto kKernel = SparseConvKernel<Tile>;
  GRIDSNIP_RETURN_IF_ERROR(
      ToStatus(cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    Tile::kSharedBytes),
               "reserve shared memory"));
  return launch.Run(kKernel, Tile::kThreads, Tile::kSharedBytes, upload, stream,
                    "launch the sparse convolution");
}

}  // namespace

bool ShareKernel(const SparseConvPlan& a, const SparseConvPlan& b) {
  return a.type == b.type && TileColumns(a) == TileColumns(b);
}

absl::Status SparseConv(absl::Span<const SparseConvTask> tasks, UploadTables upload,
                        cudaStream_t stream) {
  if (tasks.empty()) return absl::OkStatus();
  return Pixels::Floating(tasks[0].plan->type,
                          [&]<typename T>() { return Launch<T>(tasks, upload, stream); });
}

}  // namespace gridsnip::cuda

#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/sample.h"
#include "gridsnip/kernels/cuda/sample_any.cuh"
#include "gridsnip/kernels/cuda/sample_bytes.cuh"
#include "gridsnip/kernels/cuda/status.h"

namespace gridsnip::cuda {
namespace {

#ifndef GS_BLOCKS
#define GS_BLOCKS 8
#endif
// Caps the registers of a thread.
template <typename Pixel, Filter kFilter>
constexpr int kBlocksPerMultiprocessor =
    kFilter == Filter::kBicubic || sizeof(Pixel) == 8 ? 4 : GS_BLOCKS;

template <typename Pixel, Filter kFilter>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor<Pixel, kFilter>)
    SampleKernel(const __grid_constant__ LaunchArguments arguments) {
  __shared__ BlockWork<RealFor<Pixel>> work;
  FindWork(arguments, work);
  const Tiling& tiling = work.job().tiling;
  if constexpr (std::is_same_v<Pixel, uint8_t> && kFilter == Filter::kBilinear) {
    if (tiling.cell_rows == kByteRows) {
      if (tiling.group == 3) return SampleBytes<3>(work);
      return tiling.group == 1 ? SampleBytes<1>(work) : SampleBytes<4>(work);
    }
  }
  VisitGroup<kFilter>(tiling, [&]<int kGroup>() {
    ForEachItem<kGroup>(work,
                        [&](Item item) { SampleItem<Pixel, kFilter, kGroup>(work.region, item); });
  });
}

Tiling ForwardShape(const SampleTask& task) {
  if (!HasInterleavedBytes(task)) return ItemShape(*task.plan, task.plan->sources[0].layout);
  return {.cell_rows = kByteRows, .group = task.plan->settings.channels};
}

}  // namespace

absl::Status Sample(absl::Span<const SampleTask> tasks, UploadTables upload, cudaStream_t stream) {
  int64_t items = 0;
  for (const SampleTask& task : tasks) {
    if (task.plan->output_bytes > 0) items += ItemCount(*task.plan, ForwardShape(task));
  }
  LaunchTables tables(tasks.size());
  for (const SampleTask& task : tasks) {
    if (task.plan->output_bytes > 0)
      tables.Add(task, SizeTiles(*task.plan, ForwardShape(task), items));
  }
  tables.ListTiles();
  if (tables.tile_count() == 0) return absl::OkStatus();
  GRIDSNIP_ASSIGN_OR_RETURN(const LaunchArguments arguments, ArgumentsFor(tables, upload));
  const KernelKey key = tasks[0].plan->key;
#ifdef GS_FEW
  const auto kernel = key.source_type == ElementType::kUint8
                          ? &SampleKernel<uint8_t, Filter::kBilinear>
                          : &SampleKernel<float, Filter::kBilinear>;
#else
  const auto kernel = Pixels::Any(key.source_type, [&]<typename Pixel>() {
    return VisitFilter(key.filter, [&]<Filter kFilter>() { return &SampleKernel<Pixel, kFilter>; });
  });
#endif
  kernel<<<tables.tile_count(), kThreads, 0, stream>>>(arguments);
  return ToStatus(cudaGetLastError(), "launch the sampling kernel");
}

}  // namespace gridsnip::cuda

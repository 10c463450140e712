#include <utility>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/sample.h"
#include "gridsnip/kernels/cuda/sample_cells.cuh"
#include "gridsnip/kernels/cuda/sample_items.cuh"
#include "gridsnip/kernels/cuda/sample_planes.cuh"
#include "gridsnip/kernels/cuda/sample_upright.cuh"
#include "gridsnip/kernels/cuda/status.h"

namespace gridsnip::cuda {
namespace {

// Caps the registers of a thread.
template <typename Pixel, Filter kFilter>
constexpr int kBlocksPerMultiprocessor = kFilter == Filter::kBicubic || sizeof(Pixel) == 8 ? 4 : 8;

template <typename Pixel, Filter kFilter>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor<Pixel, kFilter>)
    SampleKernel(const __grid_constant__ LaunchArguments arguments, ElementType type) {
  __shared__ BlockWork<RealFor<Pixel>> work;
  FindWork(arguments, work);
  const Tiling& tiling = work.job().tiling;
  if constexpr (std::is_integral_v<Pixel> || std::is_same_v<Pixel, float>) {
    static_assert(HasCellPath(ElementTypeOf<Pixel>()));
    if (tiling.cell_rows > 1) {
      if (tiling.group == 1) return CellSampler<Pixel, kFilter, 1>::Run(work);
      if (tiling.group == 3) return CellSampler<Pixel, kFilter, 3>::Run(work);
      return CellSampler<Pixel, kFilter, 4>::Run(work);
    }
  }
  if constexpr (!std::is_integral_v<Pixel> && kFilter == Filter::kBilinear) {
    __shared__ UprightSampler<Pixel, kFilter> upright;
    if (upright.Suits(work.region)) return upright.Run(work);
  }
  if constexpr (!std::is_integral_v<Pixel>) {
    if (CopiesWindows(work.job(), type) && PlaneSampler<Pixel, kFilter>().Run(work)) return;
  }
  VisitGroup<kWideGroup>(tiling, [&]<int kGroup>() { SampleItems<Pixel, kFilter, kGroup>(work); });
}

}  // namespace

absl::Status Sample(absl::Span<const SampleTask> tasks, UploadTables upload, cudaStream_t stream) {
  int64_t items = 0;
  std::vector<std::pair<const SampleTask*, Tiling>> shapes;
  for (const SampleTask& task : tasks) {
    if (task.plan->output_bytes == 0) continue;
    items += ItemCount(*task.plan, shapes.emplace_back(&task, ForwardShape(task)).second);
  }
  LaunchTables tables(shapes.size());
  for (const auto& [task, shape] : shapes) tables.Add(*task, SizeTiles(*task->plan, shape, items));
  tables.ListTiles();
  if (tables.tile_count() == 0) return absl::OkStatus();
  GRIDSNIP_ASSIGN_OR_RETURN(const LaunchArguments arguments, ArgumentsFor(tables, upload));
  const KernelKey key = tasks[0].plan->key;
  const auto kernel = Pixels::Any(key.source_type, [&]<typename Pixel>() {
    return VisitFilter(key.filter, [&]<Filter kFilter>() { return &SampleKernel<Pixel, kFilter>; });
  });
  int shared_bytes = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (CopiesWindows(tables.job(i), key.source_type)) shared_bytes = kWindowBytes;
  }
  kernel<<<tables.tile_count(), kThreads, shared_bytes, stream>>>(arguments, key.source_type);
  return ToStatus(cudaGetLastError(), "launch the sampling kernel");
}

}  // namespace gridsnip::cuda

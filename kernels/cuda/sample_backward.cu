#include <algorithm>
#include <bit>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/gradient.cuh"
#include "gridsnip/kernels/cuda/merged_scatter.cuh"
#include "gridsnip/kernels/cuda/sample.h"
#include "gridsnip/kernels/cuda/status.h"

namespace gridsnip::cuda {
namespace {

template <typename Real, Filter kFilter>
__global__ void __launch_bounds__(kThreads)
    LargestTermKernel(const __grid_constant__ LaunchArguments arguments) {
  __shared__ BlockWork<Real> work;
  FindWork(arguments, work);
  if (work.job().gradients.largest_term == nullptr) return;
  VisitGroup<ScatterGroup(kFilter)>(work.job().tiling,
                                    [&]<int kGroup>() { FindLargestTerm<kGroup>(work); });
}

template <typename Real, Filter kFilter>
__global__ void __launch_bounds__(kThreads,
                                  kFilter == Filter::kBicubic || sizeof(Real) == 8 ? 3 : 6)
    GradientKernel(const __grid_constant__ LaunchArguments arguments, ElementType source_type) {
  __shared__ BlockWork<Real> work;
  FindWork(arguments, work);
  const GradientTargets& targets = work.job().gradients;
  if (targets.regions != nullptr && work.range.first_channel == 0) {
    Pixels::Floating(source_type, [&]<typename Pixel>() {
      if constexpr (std::is_same_v<RealFor<Pixel>, Real>) WriteRegionGradient<kFilter, Pixel>(work);
    });
  }
  if (targets.sources == nullptr) return;
  if constexpr (std::is_same_v<Real, float>) {
    __shared__ MergedScatter<kFilter> scatter;
    if (work.job().tiling.merges_taps) return scatter.Run(work);
  }
  VisitGroup<ScatterGroup(kFilter)>(work.job().tiling, [&]<int kGroup>() {
    AddSourceGradient<kFilter, kGroup>(work, source_type);
  });
}

// Turns sums that were formed in a workspace into gradients.
template <typename Pixel>
__global__ void RoundSumsKernel(GradientTargets targets, int64_t count) {
  using Real = RealFor<Pixel>;
  auto* gradients = static_cast<Pixel*>(targets.sources);
  const double unit = targets.largest_term == nullptr ? 1 : scalbn(1.0, -FixedPointShift(targets));
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * blockDim.x) {
    if (targets.largest_term == nullptr) {
      Store(gradients + i, static_cast<const Real*>(targets.sums)[i]);
    } else if (!isnan(static_cast<Real>(gradients[i]))) {
      Store(gradients + i, static_cast<const int64_t*>(targets.sums)[i] * unit);
    }
  }
}

int64_t GradientBytes(const GradientTask& task) {
  return task.plan->source_offsets.empty() ? 0 : task.plan->source_offsets.back();
}

GradientTargets TargetsOf(const GradientTask& task) {
  const SamplePlan& forward = *task.forward.plan;
  GradientTargets targets = {.regions =
                                 task.plan->options.regions ? task.region_gradient : nullptr};
  if (GradientBytes(task) == 0) return targets;
  targets.sources = task.source_gradients;
  targets.sums = task.plan->cuda_workspace_bytes > 0 ? task.workspace : task.source_gradients;
  if (task.plan->options.repeatable) {
    targets.largest_term = static_cast<unsigned long long*>(task.workspace);
    targets.sums = targets.largest_term + 1;
    // Each output pixel adds less than twice its gradient to an element, bicubic's lobes included.
    const uint64_t pixels =
        forward.output_bytes / ElementSize(forward.output_type) / forward.settings.channels;
    targets.term_bits = std::bit_width(2 * pixels);
  }
  return targets;
}

absl::Status ClearSums(const GradientTask& task, cudaStream_t stream) {
  const auto clear = [&](void* memory, int64_t bytes) {
    return bytes == 0 ? absl::OkStatus()
                      : ToStatus(cudaMemsetAsync(memory, 0, bytes, stream), "clear a gradient");
  };
  GRIDSNIP_RETURN_IF_ERROR(clear(task.workspace, task.plan->cuda_workspace_bytes));
  // With fixed-point sums, the gradient itself collects the marks of terms that are not finite.
  const bool only_written = task.plan->cuda_workspace_bytes > 0 && !task.plan->options.repeatable;
  return clear(task.source_gradients, only_written ? 0 : GradientBytes(task));
}

void RoundSums(const GradientTask& task, cudaStream_t stream) {
  if (task.plan->cuda_workspace_bytes == 0 || GradientBytes(task) == 0) return;
  const ElementType type = task.forward.plan->key.source_type;
  const int64_t count = GradientBytes(task) / ElementSize(type);
  const auto kernel =
      Pixels::Floating(type, [&]<typename Pixel>() { return &RoundSumsKernel<Pixel>; });
  constexpr int64_t kRoundingThreads = 1024;
  constexpr int64_t kMostBlocks = 2048;
  kernel<<<std::min(DivideUp(count, kRoundingThreads), kMostBlocks), kRoundingThreads, 0, stream>>>(
      TargetsOf(task), count);
}

template <typename Real, Filter kFilter>
void LaunchTiles(const LaunchArguments& arguments, int64_t tiles, bool any_repeatable,
                 ElementType source_type, cudaStream_t stream) {
  if (any_repeatable) LargestTermKernel<Real, kFilter><<<tiles, kThreads, 0, stream>>>(arguments);
  GradientKernel<Real, kFilter><<<tiles, kThreads, 0, stream>>>(arguments, source_type);
}

}  // namespace

absl::Status SampleBackward(absl::Span<const GradientTask> tasks, UploadTables upload,
                            cudaStream_t stream) {
  int64_t items = 0;
  bool any_repeatable = false;
  for (const GradientTask& task : tasks) {
    GRIDSNIP_RETURN_IF_ERROR(ClearSums(task, stream));
    if (task.forward.plan->output_bytes > 0)
      items += ItemCount(*task.forward.plan, BackwardShape(*task.forward.plan));
    any_repeatable |= task.plan->options.repeatable;
  }
  LaunchTables tables(tasks.size());
  for (const GradientTask& task : tasks) {
    if (task.forward.plan->output_bytes == 0) continue;
    tables.Add(task.forward, BackwardTiling(task, items), TargetsOf(task));
  }
  tables.ListTiles();
  if (tables.tile_count() > 0) {
    GRIDSNIP_ASSIGN_OR_RETURN(const LaunchArguments arguments, ArgumentsFor(tables, upload));
    const KernelKey key = tasks[0].forward.plan->key;
    const auto launch = VisitFilter(key.filter, [&]<Filter kFilter>() {
      return key.source_type == ElementType::kFloat64 ? &LaunchTiles<double, kFilter>
                                                      : &LaunchTiles<float, kFilter>;
    });
    launch(arguments, tables.tile_count(), any_repeatable, key.source_type, stream);
  }
  for (const GradientTask& task : tasks) RoundSums(task, stream);
  return ToStatus(cudaGetLastError(), "launch the gradient kernels");
}

}  // namespace gridsnip::cuda

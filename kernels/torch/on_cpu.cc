#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <atomic>

#include "gridsnip/kernels/cpu/ragged.h"
#include "gridsnip/kernels/cpu/rulebook.h"
#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/kernels/cpu/sparse_conv.h"
#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/devices.h"

namespace gridsnip::ops {
namespace {

// libtorch gives each thread an equal range; tiles differ in cost, so threads draw them instead.
void OnTorchThreads(int64_t count, RangeBody body) {
  const int64_t threads = std::min<int64_t>(at::get_num_threads(), count);
  if (threads <= 1) return body(0, count);
  const int64_t step = std::max<int64_t>(count / (16 * threads), 1);
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, threads, 1, [&](int64_t, int64_t) {
    for (int64_t begin = next.fetch_add(step); begin < count; begin = next.fetch_add(step)) {
      body(begin, std::min(begin + step, count));
    }
  });
}

}  // namespace

void RunOnCpu(const SampleTask& task) { cpu::Sample({&task, 1}, OnTorchThreads); }

void RunOnCpu(const GradientTask& task) { cpu::SampleBackward({&task, 1}, OnTorchThreads); }

void RunOnCpu(const RaggedTask& task) { cpu::RaggedToDense({&task, 1}, OnTorchThreads); }

void RunOnCpu(const SparseConvTask& task) { cpu::SparseConv({&task, 1}, OnTorchThreads); }

void RunOnCpu(const RulebookTask& task) { cpu::FindNeighbours({&task, 1}, OnTorchThreads); }

at::Tensor OutputVoxelsOnCpu(const RulebookPlan& plan, const at::Tensor& inputs) {
  const std::vector<int32_t> voxels = ValueOrThrow(
      cpu::OutputVoxels(plan, inputs.const_data_ptr<int32_t>(), kNoLimits, OnTorchThreads));
  at::Tensor outputs =
      at::empty({std::ssize(voxels) / inputs.size(1), inputs.size(1)}, inputs.options());
  std::ranges::copy(voxels, outputs.mutable_data_ptr<int32_t>());
  return outputs;
}

}  // namespace gridsnip::ops

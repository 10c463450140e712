// Runs tasks the way libtorch runs its own: on its threads, or on its current stream.
#pragma once

#include <ATen/core/Tensor.h>

#include "gridsnip/kernels/sample_task.h"

namespace gridsnip::ops {

void RunOnCpu(const SampleTask& task);
void RunOnCpu(const GradientTask& task);

// These set the task's `fault`.
void RunOnGpu(SampleTask& task, at::Device device);
void RunOnGpu(GradientTask& task, at::Device device);

// `counts` and `indices` are dense int64 tensors on one GPU.
void ExpandCountsOnGpu(const at::Tensor& counts, const at::Tensor& indices);

}  // namespace gridsnip::ops

// Runs tasks the way libtorch runs its own: on its threads, or on its current stream.
#pragma once

#include <ATen/core/Tensor.h>

#include "gridsnip/kernels/ragged_plan.h"
#include "gridsnip/kernels/rulebook_plan.h"
#include "gridsnip/kernels/sample_task.h"
#include "gridsnip/kernels/sparse_conv_plan.h"

namespace gridsnip::ops {

void RunOnCpu(const SampleTask& task);
void RunOnCpu(const GradientTask& task);
void RunOnCpu(const RaggedTask& task);
void RunOnCpu(const SparseConvTask& task);
void RunOnCpu(const RulebookTask& task);

// These set the task's `fault`.
void RunOnGpu(SampleTask& task, at::Device device);
void RunOnGpu(GradientTask& task, at::Device device);
void RunOnGpu(RaggedTask& task, at::Device device);
void RunOnGpu(SparseConvTask& task, at::Device device);
void RunOnGpu(RulebookTask& task, at::Device device);

// `counts` and `indices` are dense int64 tensors on one GPU.
void ExpandCountsOnGpu(const at::Tensor& counts, const at::Tensor& indices);

// Fills `neighbours`, which is on the same GPU as `given`.
void ListNeighboursOnGpu(const SparseConvPlan& plan, GivenRulebook given,
                         const at::Tensor& neighbours);

// The coordinates of a regular convolution's outputs, from dense `inputs`. The second one waits.
at::Tensor OutputVoxelsOnCpu(const RulebookPlan& plan, const at::Tensor& inputs);
at::Tensor OutputVoxelsOnGpu(const RulebookPlan& plan, const at::Tensor& inputs);

}  // namespace gridsnip::ops

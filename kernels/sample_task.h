// A plan together with the memory that it runs on. Nothing here owns anything. Every pointer is on
// the device that runs the task, and is aligned for its type.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

struct SourceData {
  const void* pixels = nullptr;
  // Unset: dense, in the source's layout. None is negative; `channel` is below 2^32, and
  // the others below 2^31.
  std::optional<Strides> strides;
};

struct SampleTask {
  const SamplePlan* plan = nullptr;
  std::vector<SourceData> sources;
  // The grid or the points, or the parameters that the spec left out: dense, of the sources'
  // CoordinateType.
  const void* regions = nullptr;
  // When the spec says `indices_in_task`.
  IndexView indices;
  // `plan->output_bytes` bytes, every one of which is written.
  void* output = nullptr;
  // Where the kernel reports a bad value among those that the plan did not see. That region gives
  // the fill value.
  Fault* fault = nullptr;
};

struct GradientTask {
  // `forward.output` holds the gradient of the output, and is only read. The sources' pixels are
  // read only for the gradient of the regions, and may otherwise be null.
  SampleTask forward;
  const GradientPlan* plan = nullptr;
  // Every byte of the gradients is written. The workspace is aligned to 16 and may hold anything.
  void* source_gradients = nullptr;
  void* region_gradient = nullptr;
  void* workspace = nullptr;
};

}  // namespace gridsnip

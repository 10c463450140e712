// The size of each crop and its place in the output.
#pragma once

#include "absl/status/status.h"
#include "gridsnip/kernels/sample_plan.h"

namespace gridsnip {

// Sets the plan's placements, output shape and slot size. Needs its settings, parameters and
// indices.
absl::Status PlanCropSizes(const SampleSpec& spec, SamplePlan& plan);

// The scale of the source that a region of the plan names.
inline double ScaleOf(const SamplePlan& plan, int64_t region) {
  return plan.sources[plan.indices.empty() ? 0 : plan.indices[region]].scale;
}

}  // namespace gridsnip

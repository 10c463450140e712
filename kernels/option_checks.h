// The parts of a plan that follow from the sources and the options alone.
#pragma once

#include "absl/status/status.h"
#include "gridsnip/kernels/sample_plan.h"

namespace gridsnip {

// Sets the plan's key, sources, output type and layout, channel rules and most of its settings.
absl::Status PlanOptions(const SampleSpec& spec, SamplePlan& plan);

}  // namespace gridsnip

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/kernels/sample_task.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/staging.h"

namespace gridsnip::server {

// A checked Sample request, as the forward and the backward job both need it.
struct SampleCall {
  SamplePlan plan;
  std::vector<int64_t> regions_per_source;
  std::vector<Input> images;
  std::optional<Input> coordinates;

  // Adds to `staging` the grid or the points, and the pixels if they will be read.
  static absl::StatusOr<SampleCall> Plan(SampleRequest request, const ServerLimits& limits,
                                         bool reads_pixels, Staging& staging);

  [[nodiscard]] SampleTask Task(const JobMemory& memory, void* output) const;
  // About what the plan, its tables and the reply's lists take.
  [[nodiscard]] int64_t BookkeepingBytes() const;
};

}  // namespace gridsnip::server

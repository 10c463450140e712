#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/staging.h"

namespace gridsnip::server {

// Describes each image of the request's sources in `spec`, without decoding any. Unless `staging`
// is null, moves their content there, and returns each image's offset.
absl::StatusOr<std::vector<int64_t>> ListImages(SampleRequest& request, const ServerLimits& limits,
                                                SampleSpec& spec, Staging* staging);

}  // namespace gridsnip::server

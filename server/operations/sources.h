#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/staging.h"

namespace gridsnip::server {

// Describes each image of the request's sources in `spec`, without decoding any. Unless `staging`
// is null, moves their content there, and returns where each image starts.
absl::StatusOr<std::vector<Input>> ListImages(SampleRequest& request, const ServerLimits& limits,
                                              SampleSpec& spec, Staging* staging);

// Flattens `file`, and refuses an image that is past the limit.
absl::StatusOr<codecs::ImageHeader> ReadHeader(absl::Cord& file, const ImageOptions& options,
                                               const ServerLimits& limits);

}  // namespace gridsnip::server

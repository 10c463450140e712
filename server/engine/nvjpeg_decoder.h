#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "gridsnip/server/engine/jpeg_decoder.h"

namespace gridsnip::server {

// Null for JpegBackend::kCpu.
absl::StatusOr<std::shared_ptr<JpegDecoder>> OpenNvjpegDecoder(int ordinal, JpegBackend backend);

}  // namespace gridsnip::server

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "gridsnip/server/engine/device.h"
#include "gridsnip/server/options.h"

namespace gridsnip::server {

// The device that `options.device` names. A GPU is returned only once it has run a kernel.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const ServerOptions& options);

}  // namespace gridsnip::server

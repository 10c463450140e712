#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "gridsnip/server/engine/device.h"
#include "gridsnip/server/options.h"

namespace gridsnip::server {

// Serves until SIGTERM or SIGINT comes or the device is lost, and returns the process's exit
// status. Call it before any thread is started.
int Serve(const ServerOptions& options,
          absl::FunctionRef<absl::StatusOr<std::unique_ptr<Device>>(const ServerOptions&)> open);

}  // namespace gridsnip::server

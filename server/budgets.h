#pragma once

#include <cstdint>
#include <optional>

#include "gridsnip/proto/calls.h"

namespace gridsnip::server {

// Replaces each budget that is 0 by a part of the memory that the process may use, and of what is
// free on its GPU.
ServerLimits WithDefaultBudgets(ServerLimits limits, int64_t host_bytes,
                                std::optional<int64_t> gpu_bytes);

}  // namespace gridsnip::server

#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace gridsnip::cuda {

// Puts a launch's tables into device memory aligned to 16, ordered before the launch and kept until
// it ends, and returns that address. `tables` is gone after the call. Small tables travel in the
// kernel's arguments and need no upload.
using UploadTables =
    absl::FunctionRef<absl::StatusOr<const void*>(absl::Span<const std::byte> tables)>;

}  // namespace gridsnip::cuda

// Reports of bad values that only a kernel can see, because they live on its device.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "absl/status/status.h"
#include "gridsnip/kernels/host_device.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

// `place` may be null.
GRIDSNIP_SHARED void Report(Fault* place, Fault fault) {
  if (place == nullptr) return;
#ifdef __CUDA_ARCH__
  *reinterpret_cast<volatile uint64_t*>(place) = std::bit_cast<uint64_t>(fault);
#else
  std::atomic_ref(*place).store(fault, std::memory_order_relaxed);
#endif
}

// OK when there is no problem.
absl::Status ToStatus(Fault fault);

}  // namespace gridsnip

#include <sys/mman.h>

#include <cstdlib>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/server/engine/device.h"

namespace gridsnip::server {
namespace {

constexpr BatchPolicy kPolicy = {.lanes = 2, .max_cost = 32 << 20, .brief_cost = 1 << 20};
constexpr int64_t kWorkPerByte = 1;

absl::StatusOr<BufferPool::Memory> Allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  void* memory = std::aligned_alloc(kHugePage, RoundUp(bytes, kHugePage));
  if (memory == nullptr) return PastLimit("the host cannot allocate ", bytes, " bytes");
  // Sampling jumps between rows, which small pages make slow.
  madvise(memory, bytes, MADV_HUGEPAGE);
  return BufferPool::Memory(static_cast<std::byte*>(memory), std::free);
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const std::shared_ptr<BufferPool>& pool)
      : description_{absl::StrCat("cpu (", cpu::SimdTarget(), ")"), kPolicy, kWorkPerByte, pool,
                     pool} {}

  const Description& description() const override { return description_; }
  int64_t ScratchBytes(const Job::Sizes& sizes) const override { return sizes.cpu_workspace_bytes; }

  absl::Status Run(int /*lane*/, absl::Span<const JobMemory> batch) override {
    batch[0].job->RunOnCpu(batch);
    return absl::OkStatus();
  }

  absl::Status CheckHealth() override { return absl::OkStatus(); }

 private:
  const Description description_;
};

}  // namespace

std::unique_ptr<Device> MakeCpuDevice(int64_t kept_bytes) {
  return std::make_unique<CpuDevice>(
      std::make_shared<BufferPool>(Allocate, BufferPool::Options{kept_bytes}));
}

}  // namespace gridsnip::server

#include <sys/mman.h>

#include <utility>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/server/engine/device.h"

namespace gridsnip::server {
namespace {

constexpr BatchPolicy kPolicy = {.lanes = 2, .max_cost = 32 << 20, .brief_cost = 1 << 20};
constexpr int64_t kWorkPerByte = 1;

absl::StatusOr<BufferPool::Memory> Allocate(int64_t bytes) {
  // Not from the heap, which would keep a slab that the pool gives up.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return PastLimit("the host cannot allocate ", bytes, " bytes");
  // Sampling jumps between rows, which small pages make slow.
  madvise(memory, bytes, MADV_HUGEPAGE);
  return BufferPool::Memory(static_cast<std::byte*>(memory),
                            [bytes](std::byte* slab) { munmap(slab, bytes); });
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const std::shared_ptr<BufferPool>& pool, std::shared_ptr<BufferPool> resident_pool)
      : description_{absl::StrCat("cpu (", cpu::SimdTarget(), ")"),
                     kPolicy,
                     kWorkPerByte,
                     pool,
                     pool,
                     std::move(resident_pool)} {}

  const Description& description() const override { return description_; }

  int64_t ScratchBytes(const JobBlocks& blocks) const override {
    return blocks.job->sizes().cpu_workspace_bytes;
  }

  absl::Status Run(int /*lane*/, absl::Span<const JobBlocks* const> batch) override {
    std::vector<JobMemory> launch;
    launch.reserve(batch.size());
    for (const JobBlocks* one : batch) {
      JobMemory& memory = launch.emplace_back();
      memory.job = one->job;
      for (const Block& input : one->inputs) memory.input_blocks.push_back(input.data.get());
      memory.output = one->output.data.get();
      memory.workspace = one->scratch.get();
    }
    launch[0].job->RunOnCpu(launch);
    return absl::OkStatus();
  }

  absl::Status CheckHealth() override { return absl::OkStatus(); }

 private:
  const Description description_;
};

}  // namespace

std::unique_ptr<Device> MakeCpuDevice(int64_t kept_bytes) {
  return std::make_unique<CpuDevice>(
      std::make_shared<BufferPool>(Allocate, BufferPool::Options{kept_bytes}),
      std::make_shared<BufferPool>(Allocate, BufferPool::Options{}));
}

}  // namespace gridsnip::server

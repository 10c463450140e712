#include "gridsnip/server/open_device.h"

#include <string_view>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/budgets.h"
#include "gridsnip/server/memory/host.h"
#include "gridsnip/server/operations/sample.h"

namespace gridsnip::server {
namespace {

// A GPU for which the build has no code would otherwise look healthy and fail every call. This also
// gives each pool its first slab.
absl::Status SampleOnePixel(Device& device) {
  const Tensor pixel = Tensor::Of<uint8_t>({1, 1}, {0});
  SampleOperation job;
  GRIDSNIP_RETURN_IF_ERROR(job.Plan({.sources = {{pixel, Layout::kChannelsLast}},
                                     .kind = RegionKind::kBoxes,
                                     .regions = Tensor::Of<float>({1, 4}, {0, 0, 1, 1})},
                                    ServerOptions().limits));
  const Device::Description& pools = device.description();
  GRIDSNIP_RETURN_IF_ERROR(job.staging().Allocate(pools));
  GRIDSNIP_RETURN_IF_ERROR(job.staging().Write());
  const int64_t bytes = job.sizes().output_bytes;
  GRIDSNIP_ASSIGN_OR_RETURN(Buffer output, pools.host_pool->Take(bytes));
  JobBlocks blocks{&job, job.staging().TakeBlocks(), Block::Of(std::move(output), bytes)};
  GRIDSNIP_ASSIGN_OR_RETURN(blocks.scratch, pools.scratch_pool->Take(device.ScratchBytes(blocks)));
  return device.Run(0, {&blocks});
}

// The other half of the budget may be in messages, outside the pool.
int64_t KeptBytes(const ServerOptions& options) {
  return WithDefaultBudgets(options.limits, HostMemoryLimit(), std::nullopt).memory_bytes / 2;
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(int ordinal, const ServerOptions& options) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device,
                            OpenCudaDevice(ordinal, KeptBytes(options), options.jpeg_decoder));
  GRIDSNIP_RETURN_IF_ERROR(SampleOnePixel(*device));
  return device;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const ServerOptions& options) {
  std::string_view name = options.device;
  if (name == "auto") {
    absl::StatusOr<std::unique_ptr<Device>> gpu = OpenGpu(0, options);
    if (gpu.ok()) return gpu;
    LOG(INFO) << "using the CPU; " << gpu.status().message();
    name = "cpu";
  }
  if (name == "cpu") return MakeCpuDevice(KeptBytes(options));
  int ordinal = 0;
  if (name == "cuda" ||
      (absl::ConsumePrefix(&name, "cuda:") && absl::SimpleAtoi(name, &ordinal) && ordinal >= 0)) {
    return OpenGpu(ordinal, options);
  }
  return Invalid("--device is \"", absl::CHexEscape(options.device),
                 "\"; expected auto, cpu, cuda or cuda:N");
}

}  // namespace gridsnip::server

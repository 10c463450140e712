#include "gridsnip/server/open_device.h"

#include <string_view>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "gridsnip/core/status_macros.h"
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
  GRIDSNIP_ASSIGN_OR_RETURN(const Buffer input, pools.host_pool->Take(job.sizes().input_bytes));
  GRIDSNIP_ASSIGN_OR_RETURN(const Buffer output, pools.host_pool->Take(job.sizes().output_bytes));
  GRIDSNIP_ASSIGN_OR_RETURN(const Buffer scratch,
                            pools.scratch_pool->Take(device.ScratchBytes(job.sizes())));
  GRIDSNIP_RETURN_IF_ERROR(job.staging().WriteTo(input.get()));
  return device.Run(0, {{&job, input.get(), output.get(), scratch.get()}});
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(int ordinal, int64_t kept_bytes) {
  GRIDSNIP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenCudaDevice(ordinal, kept_bytes));
  GRIDSNIP_RETURN_IF_ERROR(SampleOnePixel(*device));
  return device;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const ServerOptions& options) {
  const int64_t kept_bytes = options.limits.memory_bytes;
  std::string_view name = options.device;
  if (name == "auto") {
    absl::StatusOr<std::unique_ptr<Device>> gpu = OpenGpu(0, kept_bytes);
    if (gpu.ok()) return gpu;
    LOG(INFO) << "using the CPU; " << gpu.status().message();
    name = "cpu";
  }
  if (name == "cpu") return MakeCpuDevice(kept_bytes);
  int ordinal = 0;
  if (name == "cuda" ||
      (absl::ConsumePrefix(&name, "cuda:") && absl::SimpleAtoi(name, &ordinal) && ordinal >= 0)) {
    return OpenGpu(ordinal, kept_bytes);
  }
  return Invalid("--device is \"", absl::CHexEscape(options.device),
                 "\"; expected auto, cpu, cuda or cuda:N");
}

}  // namespace gridsnip::server

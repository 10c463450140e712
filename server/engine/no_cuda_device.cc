#include "gridsnip/server/engine/device.h"

namespace gridsnip::server {

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int /*ordinal*/, int64_t /*kept_bytes*/,
                                                       JpegBackend /*jpeg_backend*/) {
  return absl::NotFoundError("no CUDA device: this build has no CUDA (-DGRIDSNIP_CUDA=ON adds it)");
}

}  // namespace gridsnip::server

// The service's requests and replies as plain C++. gridsnip/v1/*.proto describes every field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "gridsnip/core/image_options.h"
#include "gridsnip/core/sample_options.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:50051";

// The header in which a caller declares the size of its serialised request.
inline constexpr std::string_view kRequestBytesHeader = "gridsnip-request-bytes";

// A JPEG or PNG file.
struct EncodedImage {
  absl::Cord file;
};

struct Source {
  // A tensor is one image of rank 2 or 3, or a batch of rank 4.
  std::variant<Tensor, EncodedImage> content;
  // Of a tensor. The client infers it where the shape leaves no doubt.
  std::optional<Layout> layout;
  // Multiplies the coordinates of boxes, rotated boxes and quads.
  double scale = 1;
};

struct SampleRequest {
  std::vector<Source> sources;
  RegionKind kind = RegionKind::kGrid;
  Tensor regions;
  // int32 or int64. Several source images need one of the two.
  std::optional<Tensor> counts;
  std::optional<Tensor> indices;
  SampleOptions options;
  ImageOptions image_options;
};

struct CallStats {
  std::string device;
  int64_t batch_size = 0;
  absl::Duration receive;
  absl::Duration prepare;
  absl::Duration queue;
  absl::Duration run;
};

struct SourceInfo {
  Size size;
  int64_t regions = 0;
  bool operator==(const SourceInfo&) const = default;
};

struct SampleReply {
  // [N,C,H,W] or [N,H,W,C]; [P,C] for points; one dimension when packed.
  Tensor output;
  Layout layout = Layout::kChannelsLast;
  int64_t channels = 0;
  // Each crop's valid size. Empty for points.
  std::vector<Size> sizes;
  // When packed, where each crop starts, in elements.
  std::vector<int64_t> offsets;
  // Regions that have no mapping and hold the fill value.
  std::vector<int64_t> degenerate;
  // One for each source image.
  std::vector<SourceInfo> sources;
  CallStats stats;
};

struct SampleBackwardRequest {
  // Its sources are floating tensors. Their bytes are sent only for the gradient of the regions,
  // and may otherwise be empty.
  SampleRequest forward;
  // Of any floating type, with the shape and layout of that call's output.
  Tensor output_gradient;
  GradientOptions options;
};

struct SampleBackwardReply {
  // If asked for: one for each of `forward.sources`, with its type, shape and layout.
  std::vector<Tensor> source_gradients;
  // If asked for: of the sources' CoordinateType.
  std::optional<Tensor> region_gradient;
  // Regions that have no mapping and add nothing.
  std::vector<int64_t> degenerate;
  CallStats stats;
};

struct ServerLimits {
  int64_t max_request_bytes = 0;
  int64_t max_reply_bytes = 0;
  int64_t max_sources = 0;
  int64_t max_regions = 0;
  int64_t max_samples = 0;
  int64_t max_decoded_pixels = 0;
  int64_t memory_bytes = 0;
};

struct ServerCounters {
  int64_t requests = 0;
  int64_t refusals = 0;
  int64_t abandoned = 0;
  int64_t launched_requests = 0;
  int64_t launches = 0;
  int64_t largest_batch = 0;
  int64_t bytes_in_use = 0;
  int64_t pooled_bytes = 0;
  int64_t queued = 0;
};

struct ServerInfo {
  std::string version;
  std::string device;
  ServerLimits limits;
  ServerCounters counters;
};

}  // namespace gridsnip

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
#include "gridsnip/core/voxel_options.h"
#include "gridsnip/proto/place.h"

namespace gridsnip {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:50051";

// The header in which a caller declares the size of its serialised request.
inline constexpr std::string_view kRequestBytesHeader = "gridsnip-request-bytes";

// The header by which a proxy keeps a caller's calls on the replica that has its handles.
inline constexpr std::string_view kAffinityHeader = "gridsnip-affinity";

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
  ResultPlace result;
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
  ResultPlace result;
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

struct RaggedToDenseRequest {
  // [T,...] of any type.
  Tensor values;
  // int32 or int64 [R+1].
  Tensor row_splits;
  int64_t columns = 0;
  // One element or one item, of the values' type. Zero when absent.
  std::optional<Tensor> default_value;
  ResultPlace result;
};

struct RaggedToDenseReply {
  // [R,columns,...].
  Tensor output;
  // int64 [R]: how many items each row has kept.
  Tensor lengths;
  CallStats stats;
};

// The three forms of a rulebook. Their tensors are int32 or int64.
struct VoxelSet {
  // [N,1+D]: the batch, then the cell.
  Tensor coordinates;
  // A convolution takes the kernel's size from its filters.
  VoxelOptions options;
};
struct NeighbourTable {
  // [K,M], as BuildRulebook gives.
  Tensor neighbours;
};
struct IndexPairs {
  // mmcv's [K,2,M] and [K].
  Tensor pairs;
  Tensor counts;
};

struct VoxelOutputs {
  // int32 [M,1+D].
  Tensor coordinates;
  // Empty when the inputs had none.
  Shape spatial_shape;
};

struct BuildRulebookRequest {
  VoxelSet voxels;
  ResultPlace result;
};

struct BuildRulebookReply {
  // int32 [K,M]: the input that feeds each output through each tap, or -1.
  Tensor neighbours;
  VoxelOutputs output_voxels;
  CallStats stats;
};

struct SparseConvRequest {
  // [N,Cin], [k...,Cin,Cout] and [Cout], of one floating type.
  Tensor features;
  Tensor filters;
  std::optional<Tensor> bias;
  bool relu = false;
  std::variant<VoxelSet, NeighbourTable, IndexPairs> rulebook;
  // Needed for pairs and for an inverse, unless `submanifold` says that it is N.
  std::optional<int64_t> outputs;
  // The rulebook's outputs are the inputs here, and its inputs the outputs. Not for a VoxelSet.
  bool inverse = false;
  bool submanifold = false;
  ResultPlace result;
};

struct SparseConvReply {
  // [M,Cout].
  Tensor output;
  // When the request gave a VoxelSet.
  std::optional<VoxelOutputs> output_voxels;
  CallStats stats;
};

struct CopyRequest {
  std::variant<Tensor, EncodedImage> content;
  ImageOptions image_options;
  ResultPlace result;
};

struct CopyReply {
  Tensor tensor;
  CallStats stats;
};

struct ServerLimits {
  int64_t max_request_bytes = 0;
  int64_t max_reply_bytes = 0;
  int64_t max_sources = 0;
  int64_t max_regions = 0;
  int64_t max_samples = 0;
  int64_t max_multiply_adds = 0;
  int64_t max_decoded_pixels = 0;
  int64_t memory_bytes = 0;
  int64_t resident_bytes = 0;
  int64_t resident_seconds = 0;
  int64_t shared_bytes = 0;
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
  int64_t resident_tensors = 0;
  int64_t resident_bytes_in_use = 0;
  int64_t shared_bytes_in_use = 0;
};

struct ServerInfo {
  std::string version;
  std::string device;
  ServerLimits limits;
  ServerCounters counters;
  std::string jpeg_decoder;
  std::string shared_memory_socket;
};

}  // namespace gridsnip

#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/proto/convert.h"

namespace gridsnip::proto {
namespace {

using Rulebook = decltype(SparseConvRequest::rulebook);

void WriteVoxels(const VoxelSet& voxels, v1::VoxelSet& message) {
  Write(voxels.coordinates, *message.mutable_coordinates());
  v1::VoxelOptions& options = *message.mutable_options();
  WriteList(voxels.options.kernel_size, *options.mutable_kernel_size());
  options.set_submanifold(voxels.options.submanifold);
  WriteList(voxels.options.spatial_shape, *options.mutable_spatial_shape());
  WriteList(voxels.options.stride, *options.mutable_stride());
  WriteList(voxels.options.padding, *options.mutable_padding());
  WriteList(voxels.options.dilation, *options.mutable_dilation());
}

absl::StatusOr<VoxelSet> ReadVoxels(const v1::VoxelSet& message) {
  const v1::VoxelOptions& options = message.options();
  VoxelSet voxels{.options = {.kernel_size = ReadList(options.kernel_size()),
                              .submanifold = options.submanifold(),
                              .spatial_shape = ReadList(options.spatial_shape()),
                              .stride = ReadList(options.stride()),
                              .padding = ReadList(options.padding()),
                              .dilation = ReadList(options.dilation())}};
  GRIDSNIP_ASSIGN_OR_RETURN(voxels.coordinates, ReadIntegers("coordinates", message.coordinates()));
  return voxels;
}

void WriteOutputs(const VoxelOutputs& outputs, v1::VoxelOutputs& message) {
  Write(outputs.coordinates, *message.mutable_coordinates());
  WriteList(outputs.spatial_shape, *message.mutable_spatial_shape());
}

absl::StatusOr<VoxelOutputs> ReadOutputs(const v1::VoxelOutputs& message) {
  VoxelOutputs outputs{.spatial_shape = ReadList(message.spatial_shape())};
  GRIDSNIP_ASSIGN_OR_RETURN(outputs.coordinates,
                            ReadIntegers("output_voxels.coordinates", message.coordinates()));
  return outputs;
}

void WriteRulebook(const Rulebook& rulebook, v1::SparseConvRequest& message) {
  std::visit(absl::Overload{
                 [&](const VoxelSet& voxels) { WriteVoxels(voxels, *message.mutable_voxels()); },
                 [&](const NeighbourTable& table) {
                   Write(table.neighbours, *message.mutable_neighbours());
                 },
                 [&](const IndexPairs& listed) {
                   Write(listed.pairs, *message.mutable_index_pairs()->mutable_pairs());
                   Write(listed.counts, *message.mutable_index_pairs()->mutable_counts());
                 },
             },
             rulebook);
}

absl::StatusOr<Rulebook> ReadRulebook(const v1::SparseConvRequest& message) {
  if (message.has_voxels()) return ReadVoxels(message.voxels());
  if (message.has_neighbours()) {
    GRIDSNIP_ASSIGN_OR_RETURN(Tensor neighbours, ReadIntegers("neighbours", message.neighbours()));
    return NeighbourTable{std::move(neighbours)};
  }
  if (!message.has_index_pairs()) {
    return Invalid("rulebook is unset; expected voxels, neighbours or index_pairs");
  }
  IndexPairs listed;
  GRIDSNIP_ASSIGN_OR_RETURN(listed.pairs, ReadIntegers("pairs", message.index_pairs().pairs()));
  GRIDSNIP_ASSIGN_OR_RETURN(listed.counts, ReadIntegers("counts", message.index_pairs().counts()));
  return listed;
}

}  // namespace

void Write(const BuildRulebookRequest& request, v1::BuildRulebookRequest& message) {
  WriteVoxels(request.voxels, *message.mutable_voxels());
  WriteResultPlace(request.result, message);
}

absl::StatusOr<BuildRulebookRequest> Read(const v1::BuildRulebookRequest& message) {
  GRIDSNIP_ASSIGN_OR_RETURN(VoxelSet voxels, ReadVoxels(message.voxels()));
  return BuildRulebookRequest{std::move(voxels), Read(message.result())};
}

void Write(const BuildRulebookReply& reply, v1::BuildRulebookResponse& message) {
  Write(reply.neighbours, *message.mutable_neighbours());
  WriteOutputs(reply.output_voxels, *message.mutable_output_voxels());
  Write(reply.stats, *message.mutable_stats());
}

absl::StatusOr<BuildRulebookReply> Read(const v1::BuildRulebookResponse& message) {
  BuildRulebookReply reply{.stats = Read(message.stats())};
  GRIDSNIP_ASSIGN_OR_RETURN(reply.neighbours, ReadIntegers("neighbours", message.neighbours()));
  GRIDSNIP_ASSIGN_OR_RETURN(reply.output_voxels, ReadOutputs(message.output_voxels()));
  return reply;
}

void Write(const SparseConvRequest& request, v1::SparseConvRequest& message) {
  Write(request.features, *message.mutable_features());
  Write(request.filters, *message.mutable_filters());
  if (request.bias) Write(*request.bias, *message.mutable_bias());
  message.set_relu(request.relu);
  WriteRulebook(request.rulebook, message);
  if (request.outputs) message.set_outputs(*request.outputs);
  message.set_inverse(request.inverse);
  message.set_submanifold(request.submanifold);
  WriteResultPlace(request.result, message);
}

absl::StatusOr<SparseConvRequest> Read(const v1::SparseConvRequest& message) {
  SparseConvRequest request{.relu = message.relu(),
                            .inverse = message.inverse(),
                            .submanifold = message.submanifold(),
                            .result = Read(message.result())};
  GRIDSNIP_ASSIGN_OR_RETURN(request.features, Read("features", message.features()));
  GRIDSNIP_ASSIGN_OR_RETURN(request.filters, Read("filters", message.filters()));
  if (message.has_bias()) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.bias, Read("bias", message.bias()));
  }
  GRIDSNIP_ASSIGN_OR_RETURN(request.rulebook, ReadRulebook(message));
  if (message.has_outputs()) request.outputs = message.outputs();
  return request;
}

void Write(const SparseConvReply& reply, v1::SparseConvResponse& message) {
  Write(reply.output, *message.mutable_output());
  if (reply.output_voxels) WriteOutputs(*reply.output_voxels, *message.mutable_output_voxels());
  Write(reply.stats, *message.mutable_stats());
}

absl::StatusOr<SparseConvReply> Read(const v1::SparseConvResponse& message) {
  SparseConvReply reply{.stats = Read(message.stats())};
  GRIDSNIP_ASSIGN_OR_RETURN(reply.output, Read("output", message.output()));
  if (message.has_output_voxels()) {
    GRIDSNIP_ASSIGN_OR_RETURN(reply.output_voxels, ReadOutputs(message.output_voxels()));
  }
  return reply;
}

}  // namespace gridsnip::proto

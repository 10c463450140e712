#include "gridsnip/client/command/sparse_conv_command.h"

#include <iostream>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "gridsnip/client/command/change_type.h"
#include "gridsnip/client/command/input_files.h"
#include "gridsnip/client/command/output_files.h"
#include "gridsnip/client/command/report.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

absl::StatusOr<std::vector<Path>> OutputPaths(const SparseConvArguments& arguments) {
  std::vector<Path> paths = {arguments.out};
  if (arguments.out_coordinates) {
    paths.push_back(*arguments.out_coordinates);
  } else if (arguments.coordinates && !arguments.options.submanifold && !arguments.inverse) {
    // The rows would mean nothing without them.
    paths.push_back(Path(arguments.out).replace_extension(".coordinates.npy"));
  }
  GRIDSNIP_RETURN_IF_ERROR(CheckArrayPaths(
      {arguments.features, arguments.filters, arguments.bias.value_or(""),
       arguments.coordinates.value_or(""), arguments.pairs.value_or(""), arguments.counts},
      paths));
  return paths;
}

// The features, the filters and the bias, all in one type.
absl::StatusOr<SparseConvRequest> ReadLayer(const SparseConvArguments& arguments) {
  GRIDSNIP_ASSIGN_OR_RETURN(const Tensor filters, ReadArray(arguments.filters));
  if (filters.shape.size() != 4 && filters.shape.size() != 5) {
    return InFile(arguments.filters, Invalid("the filters have shape ", ShapeText(filters.shape),
                                             "; expected [k,k,Cin,Cout] or [k,k,k,Cin,Cout]"));
  }
  const int64_t in_channels = filters.shape.end()[-2];
  // A single line is one voxel's, unless each has a single channel.
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor features,
                            ReadItems(arguments.features, in_channels == 1 ? 0 : 1));
  if (features.shape == Shape{0} || (features.shape.size() == 1 && in_channels == 1)) {
    features.shape.push_back(in_channels);
  }
  if (features.shape.size() == 2 && features.shape[1] != in_channels) {
    return InFile(arguments.filters,
                  Invalid("the filters have shape ", ShapeText(filters.shape), "; expected [k...,",
                          features.shape[1], ",Cout] for features of shape ",
                          ShapeText(features.shape), ", not PyTorch's [Cout,Cin,k...]"));
  }
  const ElementType type =
      arguments.type.value_or(IsFloating(features.type) ? features.type : ElementType::kFloat64);
  if (!IsFloating(type)) return Invalid("--dtype is ", Name(type), "; expected a floating type");

  SparseConvRequest request{.relu = arguments.relu};
  GRIDSNIP_ASSIGN_OR_RETURN(request.features, ChangeType(arguments.features, features, type));
  GRIDSNIP_ASSIGN_OR_RETURN(request.filters, ChangeType(arguments.filters, filters, type));
  if (arguments.bias) {
    GRIDSNIP_ASSIGN_OR_RETURN(const Tensor bias, ReadItems(*arguments.bias, filters.shape.back()));
    GRIDSNIP_ASSIGN_OR_RETURN(request.bias, ChangeType(*arguments.bias, bias, type));
  }
  return request;
}

absl::StatusOr<SparseConvRequest> ReadSparseRequest(const SparseConvArguments& arguments) {
  GRIDSNIP_ASSIGN_OR_RETURN(SparseConvRequest request, ReadLayer(arguments));
  request.outputs = arguments.outputs;
  request.inverse = arguments.inverse;
  request.submanifold = arguments.options.submanifold;
  if (arguments.pairs) {
    auto& listed = request.rulebook.emplace<IndexPairs>();
    GRIDSNIP_ASSIGN_OR_RETURN(listed.pairs, ReadIntegerArray(*arguments.pairs));
    GRIDSNIP_ASSIGN_OR_RETURN(listed.counts, ReadIntegers(arguments.counts));
    return request;
  }
  VoxelSet voxels{.options = arguments.options};
  voxels.options.kernel_size.assign(request.filters.shape.begin(), request.filters.shape.end() - 2);
  GRIDSNIP_ASSIGN_OR_RETURN(voxels.coordinates, ReadVoxels(arguments.coordinates.value_or(""),
                                                           std::ssize(voxels.options.kernel_size),
                                                           arguments.first_column));
  request.rulebook = std::move(voxels);
  return request;
}

// The server inverts a rulebook, not voxels, so that takes two calls.
absl::StatusOr<SparseConvReply> Convolve(const ServerArguments& server, SparseConvRequest request) {
  const Client client(server.address, server.tls);
  if (!request.inverse || !std::holds_alternative<VoxelSet>(request.rulebook)) {
    return client.SparseConv(request, server.call);
  }
  const VoxelSet voxels = std::get<VoxelSet>(request.rulebook);
  GRIDSNIP_ASSIGN_OR_RETURN(BuildRulebookReply built, client.BuildRulebook({voxels}, server.call));
  request.rulebook = NeighbourTable{std::move(built.neighbours)};
  request.outputs = voxels.coordinates.shape[0];
  GRIDSNIP_ASSIGN_OR_RETURN(SparseConvReply reply, client.SparseConv(request, server.call));
  reply.output_voxels = {voxels.coordinates, voxels.options.spatial_shape};
  return reply;
}

}  // namespace

absl::Status RunSparseConv(const ServerArguments& server, const SparseConvArguments& arguments) {
  GRIDSNIP_ASSIGN_OR_RETURN(const std::vector<Path> paths, OutputPaths(arguments));
  GRIDSNIP_ASSIGN_OR_RETURN(const SparseConvRequest request, ReadSparseRequest(arguments));

  const absl::Time start = absl::Now();
  GRIDSNIP_ASSIGN_OR_RETURN(const SparseConvReply reply, Convolve(server, request));
  ReportCall("Convolved", request.features.shape[0], "voxel", reply.stats, absl::Now() - start);

  const VoxelOutputs voxels = reply.output_voxels.value_or(VoxelOutputs{});
  if (!voxels.spatial_shape.empty()) {
    std::cout << "The outputs' spatial shape is " << absl::StrJoin(voxels.spatial_shape, "x")
              << "\n";
  }
  std::vector<Tensor> arrays = {reply.output, voxels.coordinates};
  arrays.resize(paths.size());
  GRIDSNIP_RETURN_IF_ERROR(WriteArrays(paths, arrays));
  ReportArrays(paths, arrays);
  return absl::OkStatus();
}

}  // namespace gridsnip::command

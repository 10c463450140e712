#include "gridsnip/proto/request_tensors.h"

#include <optional>
#include <variant>

#include "absl/functional/overload.h"

namespace gridsnip::proto {

using enum TensorUse;

void ForEachTensor(SampleRequest& request, TensorVisitor visit) {
  ElementType coordinate_type = ElementType::kFloat32;
  for (Source& source : request.sources) {
    if (auto* pixels = std::get_if<Tensor>(&source.content)) {
      coordinate_type = CoordinateType(pixels->type);
      visit("pixels", *pixels, kPayload);
    }
  }
  const bool is_ready = ListsCoordinates(request.kind) && request.regions.type == coordinate_type;
  visit("regions", request.regions, is_ready ? kCoordinates : kChecked);
  if (request.counts) visit("counts", *request.counts, kChecked);
  if (request.indices) visit("indices", *request.indices, kChecked);
}

void ForEachTensor(SampleBackwardRequest& request, TensorVisitor visit) {
  ForEachTensor(request.forward, visit);
  visit("output_gradient", request.output_gradient, kPayload);
}

void ForEachTensor(RaggedToDenseRequest& request, TensorVisitor visit) {
  visit("values", request.values, kPayload);
  visit("row_splits", request.row_splits, kChecked);
  if (request.default_value) visit("default_value", *request.default_value, kPayload);
}

void ForEachTensor(BuildRulebookRequest& request, TensorVisitor visit) {
  visit("coordinates", request.voxels.coordinates, kChecked);
}

void ForEachTensor(SparseConvRequest& request, TensorVisitor visit) {
  visit("features", request.features, kPayload);
  visit("filters", request.filters, kPayload);
  if (request.bias) visit("bias", *request.bias, kPayload);
  std::visit(absl::Overload{
                 [&](VoxelSet& voxels) { visit("coordinates", voxels.coordinates, kChecked); },
                 [&](NeighbourTable& table) {
                   visit("neighbours", table.neighbours, request.inverse ? kChecked : kNeighbours);
                 },
                 [&](IndexPairs& listed) {
                   visit("pairs", listed.pairs, kChecked);
                   visit("counts", listed.counts, kChecked);
                 },
             },
             request.rulebook);
}

void ForEachTensor(CopyRequest& request, TensorVisitor visit) {
  if (auto* tensor = std::get_if<Tensor>(&request.content)) visit("tensor", *tensor, kPayload);
}

}  // namespace gridsnip::proto

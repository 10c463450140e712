#include "gridsnip/client/load/caller.h"

#include <algorithm>

#include "absl/functional/overload.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

// Of tensors in a shared buffer.
int64_t Aligned(int64_t bytes) { return (bytes + 63) / 64 * 64; }

// What a real caller would keep on the server or share with it. Regions and splits stay inline.
std::vector<Tensor*> LargeInputs(Request& request) {
  using Tensors = std::vector<Tensor*>;
  return std::visit(
      absl::Overload{
          [](SampleRequest& r) -> Tensors { return {&std::get<Tensor>(r.sources[0].content)}; },
          [](SampleBackwardRequest& r) -> Tensors { return {&r.output_gradient}; },
          [](RaggedToDenseRequest& r) -> Tensors { return {&r.values}; },
          [](BuildRulebookRequest& r) -> Tensors { return {&r.voxels.coordinates}; },
          [](SparseConvRequest& r) -> Tensors { return {&r.features, &r.filters}; }},
      request);
}

}  // namespace

Caller::Caller(const Route& route) : client_(route.address, route.tls), call_(route.call) {
  if (route.transport == Transport::kStream) client_ = client_.Streaming();
}

absl::StatusOr<Caller> Caller::Make(const Route& route, absl::Span<const Problem* const> problems,
                                    int slots) {
  Caller caller(route);
  // Connects now, so that no timed call has to.
  GRIDSNIP_RETURN_IF_ERROR(caller.client_.GetInfo(route.call).status());
  std::vector<Request> requests;
  for (const Problem* problem : problems) {
    Request& request = requests.emplace_back(problem->request);
    if (route.inputs == Storage::kResident) GRIDSNIP_RETURN_IF_ERROR(caller.MakeResident(request));
    if (route.inputs == Storage::kShared) GRIDSNIP_RETURN_IF_ERROR(caller.MakeShared(request));
    GRIDSNIP_ASSIGN_OR_RETURN(const int64_t bytes,
                              ByteSize("output", problem->type, problem->shape));
    caller.slot_bytes_ =
        std::max(caller.slot_bytes_, Aligned(bytes) + Aligned(problem->other_result_bytes));
  }
  if (route.outputs == Storage::kShared) {
    GRIDSNIP_ASSIGN_OR_RETURN(
        caller.results_, caller.client_.CreateSharedBuffer(slots * caller.slot_bytes_, route.call));
  }
  for (int slot = 0; slot < slots; ++slot) {
    const ResultPlace result =
        caller.results_ ? caller.results_->Result(slot * caller.slot_bytes_, caller.slot_bytes_)
                        : ResultPlace{route.outputs};
    for (Request& request : caller.requests_.emplace_back(requests)) {
      std::visit([&](auto& operation) { operation.result = result; }, request);
    }
  }
  return caller;
}

absl::Status Caller::MakeResident(Request& request) const {
  if (auto* sample = std::get_if<SampleRequest>(&request)) {
    GRIDSNIP_ASSIGN_OR_RETURN(sample->sources[0],
                              client_.Upload(sample->sources[0], {.call = call_}));
    return absl::OkStatus();
  }
  if (auto* layer = std::get_if<SparseConvRequest>(&request)) {
    GRIDSNIP_ASSIGN_OR_RETURN(
        const BuildRulebookReply built,
        client_.BuildRulebook({std::get<VoxelSet>(layer->rulebook), ResultPlace::Resident()},
                              call_));
    layer->rulebook = NeighbourTable{built.neighbours};
  }
  for (Tensor* tensor : LargeInputs(request)) {
    GRIDSNIP_ASSIGN_OR_RETURN(*tensor, client_.Upload(*tensor, {.call = call_}));
  }
  return absl::OkStatus();
}

absl::Status Caller::MakeShared(Request& request) const {
  for (Tensor* tensor : LargeInputs(request)) {
    if (tensor->bytes.empty()) continue;
    GRIDSNIP_ASSIGN_OR_RETURN(const SharedBuffer buffer,
                              client_.CreateSharedBuffer(tensor->bytes.size(), call_));
    tensor->CopyTo(buffer.data());
    GRIDSNIP_ASSIGN_OR_RETURN(*tensor, buffer.View(tensor->type, tensor->shape));
  }
  return absl::OkStatus();
}

void Caller::Spoil(int slot) const {
  if (results_) std::fill_n(results_->data() + slot * slot_bytes_, slot_bytes_, std::byte{0x7E});
}

absl::StatusOr<Tensor> Caller::WithBytes(const Tensor& output) const {
  if (output.place == nullptr || output.place->storage() != Storage::kResident) return output;
  return client_.Fetch(output, call_);
}

}  // namespace gridsnip::load

#include "gridsnip/server/rpc/places.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/operations/located.h"

namespace gridsnip::server {
namespace {

using proto::TensorUse;

// As `Handler::ForEachTensor`, for those that have a place, and until one fails.
absl::Status ForEachPlaced(
    Handler& handler, absl::FunctionRef<absl::Status(std::string_view, Tensor&, TensorUse)> visit) {
  absl::Status status;
  handler.ForEachTensor([&](std::string_view name, Tensor& tensor, TensorUse use) {
    if (status.ok() && tensor.place != nullptr) status = visit(name, tensor, use);
  });
  return status;
}

bool IsReadInPlace(const Tensor& located, TensorUse use) {
  switch (use) {
    case TensorUse::kPayload:
      return true;
    case TensorUse::kCoordinates:
      return located.place->storage() == Storage::kResident;
    case TensorUse::kNeighbours:
      return Located::Of(located).rulebook_inputs.has_value();
    case TensorUse::kChecked:
      break;
  }
  return false;
}

absl::StatusOr<Stored> Find(std::string_view name, const Tensor& tensor, Resources& resources) {
  GRIDSNIP_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(name, tensor.type, tensor.shape));
  if (tensor.place->storage() == Storage::kShared) {
    GRIDSNIP_ASSIGN_OR_RETURN(
        Block block, FindShared(name, *tensor.place, bytes, ElementSize(tensor.type), resources));
    return Stored{std::move(block), tensor.type};
  }
  std::optional<Stored> stored = resources.resident.Find(tensor.place->id(), absl::Now());
  if (!stored) {
    return absl::NotFoundError(absl::StrCat("the handle of ", name,
                                            " is unknown: it was released, went unused for ",
                                            resources.options.limits.resident_seconds,
                                            " s (--resident-seconds), or is another server's"));
  }
  if (stored->type != tensor.type || stored->block.bytes != bytes) {
    return Invalid(name, " is ", Name(tensor.type), " of shape ", ShapeText(tensor.shape),
                   "; expected ", stored->block.bytes, " bytes of ", Name(stored->type),
                   ", as under its handle");
  }
  return *std::move(stored);
}

}  // namespace

absl::StatusOr<HostCopies> Locate(Handler& handler, Resources& resources) {
  HostCopies copies;
  // A short request can name the same memory over and over.
  int64_t moved_bytes = 0;
  const int64_t limit = resources.options.limits.max_request_bytes;
  GRIDSNIP_RETURN_IF_ERROR(
      ForEachPlaced(handler, [&](std::string_view name, Tensor& tensor, TensorUse use) {
        GRIDSNIP_ASSIGN_OR_RETURN(Stored stored, Find(name, tensor, resources));
        const Storage storage = tensor.place->storage();
        const int64_t bytes = stored.block.bytes;
        tensor.place = std::make_shared<Located>(storage, std::move(stored));
        if (!IsReadInPlace(tensor, use)) {
          ++copies.tensors;
          copies.bytes += bytes;
        } else if (storage == Storage::kResident) {
          return absl::OkStatus();
        }
        moved_bytes += bytes;
        if (moved_bytes <= limit) return absl::OkStatus();
        return PastLimit("the request's shared tensors and resident indices have over ", limit,
                         " bytes, which is the limit (--max-request-bytes)");
      }));
  return copies;
}

absl::Status CopyToHost(Handler& handler, Engine& engine) {
  return ForEachPlaced(handler, [&](std::string_view /*name*/, Tensor& tensor, TensorUse use) {
    if (IsReadInPlace(tensor, use)) return absl::OkStatus();
    const Block& block = Located::Of(tensor).block;
    std::vector<uint8_t> copy(block.bytes);
    if (block.bytes > 0) {
      const absl::Status status = engine.device().Read(block, copy.data());
      if (!status.ok()) return engine.Diagnose(status);
    }
    tensor.bytes = Tensor::Of({}, std::move(copy)).bytes;
    tensor.place = nullptr;
    return absl::OkStatus();
  });
}

absl::StatusOr<Block> FindShared(std::string_view what, const Place& start, int64_t bytes,
                                 int64_t alignment, Resources& resources) {
  const std::optional<Stored> buffer = resources.shared.Find(start.id(), absl::Now());
  if (!buffer) {
    return absl::NotFoundError(absl::StrCat("the shared buffer of ", what,
                                            " is unknown: it was closed, or is another server's"));
  }
  const int64_t offset = start.offset();
  const int64_t size = buffer->block.bytes;
  if (offset < 0 || bytes < 0 || offset > size || bytes > size - offset) {
    return Invalid(what, " has ", bytes, " bytes at offset ", offset,
                   "; expected them to lie within its shared buffer of ", size);
  }
  if (offset % alignment != 0) {
    return Invalid(what, " is at offset ", offset, "; expected a multiple of ", alignment);
  }
  return buffer->block.Slice(offset, bytes);
}

}  // namespace gridsnip::server

#include "gridsnip/server/rpc/delivery.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/server/rpc/places.h"

namespace gridsnip::server {
namespace {

// What the store and a pool take for a tensor, however small.
constexpr int64_t kEntryBytes = 512;
constexpr int64_t kSharedAlignment = 64;

int64_t BytesOf(ElementType type, const Shape& shape) { return *ByteSize("a result", type, shape); }

class InlineDelivery final : public Delivery {
 public:
  void Receive(Block&& output, Claim&& memory) override {
    const std::string_view view(reinterpret_cast<const char*>(output.data.get()), output.bytes);
    // The buffer goes back before its claim does, so that the next call finds it.
    bytes_ = absl::MakeCordFromExternal(
        view,
        [data = std::move(output.data), memory = std::move(memory)]() mutable { data.reset(); });
  }

  Tensor Part(ElementType type, Shape shape, int64_t offset,
              std::optional<int64_t> /*rulebook_inputs*/) override {
    absl::Cord part = bytes_.Subcord(offset, BytesOf(type, shape));
    return {type, std::move(shape), std::move(part)};
  }

  Tensor Adopt(const Tensor& tensor) override { return tensor; }

 private:
  absl::Cord bytes_;
};

class ResidentDelivery final : public Delivery {
 public:
  explicit ResidentDelivery(Resources& resources) : resources_(resources) {}

  absl::Status Allocate(int64_t bytes, const Needs& needs) {
    GRIDSNIP_ASSIGN_OR_RETURN(Reservation room, Reserve(bytes + needs.parts * kEntryBytes));
    if (needs.adopted_bytes) {
      GRIDSNIP_ASSIGN_OR_RETURN(adopted_room_, Reserve(*needs.adopted_bytes + kEntryBytes));
    }
    const Device::Description& device = resources_.engine.device().description();
    absl::StatusOr<Buffer> buffer = device.resident_pool->Take(bytes);
    if (!buffer.ok()) return resources_.engine.Diagnose(buffer.status());
    output_ = Block::Of(*std::move(buffer), bytes, device.is_gpu, std::move(room));
    return absl::OkStatus();
  }

  Tensor Part(ElementType type, Shape shape, int64_t offset,
              std::optional<int64_t> rulebook_inputs) override {
    return Keep({output_.Slice(offset, BytesOf(type, shape)), type, rulebook_inputs}, shape);
  }

  // It stays on the host, which is where it will be read.
  Tensor Adopt(const Tensor& tensor) override {
    const int64_t bytes = tensor.bytes.size();
    const auto owner = std::make_shared<std::pair<Reservation, std::unique_ptr<std::byte[]>>>(
        std::move(adopted_room_), std::make_unique_for_overwrite<std::byte[]>(bytes));
    tensor.CopyTo(owner->second.get());
    return Keep({{{owner, owner->second.get()}, bytes}, tensor.type}, tensor.shape);
  }

 private:
  absl::StatusOr<Reservation> Reserve(int64_t bytes) const {
    Budget& budget = *resources_.resident_memory;
    if (std::optional<Reservation> room = budget.TryReserve(bytes)) return *std::move(room);
    return PastLimit("a resident result needs ", bytes, " bytes and others hold ", budget.in_use(),
                     "; the limit is ", budget.capacity(), " (--resident-bytes)");
  }

  Tensor Keep(Stored stored, const Shape& shape) {
    const ElementType type = stored.type;
    std::string handle = resources_.resident.Add(std::move(stored), absl::Now());
    return {type, shape, {}, std::make_shared<Place>(Storage::kResident, std::move(handle))};
  }

  Resources& resources_;
  Reservation adopted_room_;
};

// An adopted tensor follows the job's output.
class SharedDelivery final : public Delivery {
 public:
  absl::Status Find(const ResultPlace& place, int64_t bytes, const Needs& needs,
                    Resources& resources) {
    start_ = place.start;
    GRIDSNIP_ASSIGN_OR_RETURN(
        room_, FindShared("result", *start_, place.bytes, kSharedAlignment, resources));
    adopted_offset_ = RoundUp(bytes, kSharedAlignment);
    const int64_t needed = needs.adopted_bytes ? adopted_offset_ + *needs.adopted_bytes : bytes;
    if (needed > room_.bytes) {
      return Invalid("result has room for ", room_.bytes, " bytes; expected at least ", needed);
    }
    output_ = room_.Slice(0, bytes);
    return absl::OkStatus();
  }

  Tensor Part(ElementType type, Shape shape, int64_t offset,
              std::optional<int64_t> /*rulebook_inputs*/) override {
    return {type,
            std::move(shape),
            {},
            std::make_shared<Place>(Storage::kShared, start_->id(), start_->offset() + offset)};
  }

  Tensor Adopt(const Tensor& tensor) override {
    tensor.CopyTo(room_.data.get() + adopted_offset_);
    return Part(tensor.type, tensor.shape, adopted_offset_, std::nullopt);
  }

 private:
  std::shared_ptr<const Place> start_;
  Block room_;
  int64_t adopted_offset_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Delivery>> Delivery::Prepare(const ResultPlace& place,
                                                            const Operation& operation,
                                                            Resources& resources) {
  if (place.storage == Storage::kInline) return std::make_unique<InlineDelivery>();
  const int64_t bytes = operation.sizes().output_bytes;
  if (place.storage == Storage::kResident) {
    auto resident = std::make_unique<ResidentDelivery>(resources);
    GRIDSNIP_RETURN_IF_ERROR(resident->Allocate(bytes, operation.ResultNeeds()));
    return resident;
  }
  auto shared = std::make_unique<SharedDelivery>();
  GRIDSNIP_RETURN_IF_ERROR(shared->Find(place, bytes, operation.ResultNeeds(), resources));
  if (operation.staging().Overlaps(shared->output())) {
    return Invalid("result overlaps an input in their shared buffer; expected them to lie apart");
  }
  return shared;
}

}  // namespace gridsnip::server

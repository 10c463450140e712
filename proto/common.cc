#include "gridsnip/proto/common.h"

#include "gridsnip/core/names.h"

namespace gridsnip::proto {
namespace {

void WriteOffset(const Place& place, v1::SharedOffset& message) {
  message.set_buffer(place.id());
  message.set_offset(place.offset());
}

std::shared_ptr<const Place> ReadOffset(const v1::SharedOffset& message) {
  return std::make_shared<Place>(Storage::kShared, std::string(message.buffer()), message.offset());
}

absl::StatusOr<Tensor> ReadUnchecked(std::string_view what, const v1::Tensor& message) {
  const absl::StatusOr<ElementType> type = ReadEnum<ElementType>(".type", message.type());
  if (!type.ok()) return Invalid(what, type.status().message());
  return Tensor{*type, {message.shape().begin(), message.shape().end()}, message.data()};
}

}  // namespace

void Write(const Tensor& tensor, v1::Tensor& message) {
  message.set_type(WriteEnum<v1::ElementType>(tensor.type));
  message.mutable_shape()->Assign(tensor.shape.begin(), tensor.shape.end());
  if (tensor.place == nullptr) {
    message.set_data(tensor.bytes);
  } else if (tensor.place->storage() == Storage::kResident) {
    message.set_handle(tensor.place->id());
  } else {
    WriteOffset(*tensor.place, *message.mutable_shared());
  }
}

absl::StatusOr<Tensor> Read(std::string_view what, const v1::Tensor& message) {
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor tensor, ReadUnchecked(what, message));
  if (message.has_handle()) {
    tensor.place = std::make_shared<Place>(Storage::kResident, std::string(message.handle()));
  } else if (message.has_shared()) {
    tensor.place = ReadOffset(message.shared());
  }
  GRIDSNIP_RETURN_IF_ERROR(tensor.place != nullptr
                               ? ByteSize(what, tensor.type, tensor.shape).status()
                               : tensor.Check(what));
  return tensor;
}

absl::StatusOr<Tensor> ReadShape(std::string_view what, const v1::Tensor& message) {
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor tensor, ReadUnchecked(what, message));
  GRIDSNIP_RETURN_IF_ERROR(tensor.bytes.empty() ? ByteSize(what, tensor.type, tensor.shape).status()
                                                : tensor.Check(what));
  tensor.bytes.Clear();
  return tensor;
}

absl::StatusOr<Tensor> ReadIntegers(std::string_view what, const v1::Tensor& message) {
  GRIDSNIP_ASSIGN_OR_RETURN(Tensor tensor, Read(what, message));
  if (tensor.type == ElementType::kInt32 || tensor.type == ElementType::kInt64) return tensor;
  return Invalid(what, " has type ", Name(tensor.type), "; expected int32 or int64");
}

void Write(const ResultPlace& place, v1::ResultPlace& message) {
  if (place.storage == Storage::kResident) message.set_resident(true);
  if (place.storage != Storage::kShared) return;
  // Without a start it names no buffer, which the server then says.
  v1::SharedOffset& start = *message.mutable_shared();
  if (place.start != nullptr) WriteOffset(*place.start, start);
  message.set_shared_bytes(place.bytes);
}

ResultPlace Read(const v1::ResultPlace& message) {
  if (message.has_shared()) {
    return {Storage::kShared, ReadOffset(message.shared()), message.shared_bytes()};
  }
  return message.resident() ? ResultPlace::Resident() : ResultPlace();
}

void Write(const absl::Status& status, v1::Error& message) {
  message.set_code(status.raw_code());
  message.set_message(status.message());
}

absl::Status Read(const v1::Error& message) {
  return {message.code() == 0 ? absl::StatusCode::kUnknown
                              : static_cast<absl::StatusCode>(message.code()),
          message.message()};
}

void Write(const CallStats& stats, v1::CallStats& message) {
  message.set_device(stats.device);
  message.set_batch_size(stats.batch_size);
  message.set_receive_nanos(absl::ToInt64Nanoseconds(stats.receive));
  message.set_prepare_nanos(absl::ToInt64Nanoseconds(stats.prepare));
  message.set_queue_nanos(absl::ToInt64Nanoseconds(stats.queue));
  message.set_run_nanos(absl::ToInt64Nanoseconds(stats.run));
}

CallStats Read(const v1::CallStats& message) {
  return {.device = std::string(message.device()),
          .batch_size = message.batch_size(),
          .receive = absl::Nanoseconds(message.receive_nanos()),
          .prepare = absl::Nanoseconds(message.prepare_nanos()),
          .queue = absl::Nanoseconds(message.queue_nanos()),
          .run = absl::Nanoseconds(message.run_nanos())};
}

}  // namespace gridsnip::proto

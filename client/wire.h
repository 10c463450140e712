// Between messages and gRPC's buffers. Large payloads are shared, never copied.
#pragma once

#include <array>
#include <cstddef>

#include "absl/status/status.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/byte_buffer.h"

namespace gridsnip::client {

// An empty message for the stack. A small one takes nothing from the heap.
template <typename Message>
class Scratch {
 public:
  Message& operator*() { return *message_; }
  Message* operator->() { return message_; }

 private:
  alignas(std::max_align_t) std::array<char, 4096> block_;
  google::protobuf::Arena arena_{block_.data(), block_.size()};
  Message* message_ = google::protobuf::Arena::Create<Message>(&arena_);
};

inline absl::Status Serialize(const google::protobuf::MessageLite& message,
                              grpc::ByteBuffer& bytes) {
  bool owned = false;
  const grpc::Status status =
      grpc::SerializationTraits<google::protobuf::MessageLite>::Serialize(message, &bytes, &owned);
  if (status.ok()) return absl::OkStatus();
  return absl::ResourceExhaustedError("the request has over 2 GiB, which no message can hold");
}

// Empties `bytes`.
inline absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  const grpc::Status status =
      grpc::SerializationTraits<google::protobuf::MessageLite>::Deserialize(&bytes, &message);
  return status.ok() ? absl::OkStatus() : absl::InternalError("the server's reply does not parse");
}

}  // namespace gridsnip::client

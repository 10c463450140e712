#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/support/byte_buffer.h"

namespace gridsnip::server {

// Parses a request in bounded memory. After a failure `message` has the fields that were read.
absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message);

}  // namespace gridsnip::server

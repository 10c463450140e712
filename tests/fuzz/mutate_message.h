#pragma once

#include <cstdint>

#include "google/protobuf/message.h"

namespace gridsnip::fuzz {

// Changes a request by its fields, so that most results pass the parser and many reach a kernel.
// Only for use inside libFuzzer's custom mutator.
void MutateMessage(google::protobuf::Message& message, uint32_t seed);

}  // namespace gridsnip::fuzz

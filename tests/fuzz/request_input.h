// The request fuzzer's input: a byte that chooses the method and the SIMD target, then the message.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "gridsnip/proto/convert.h"

namespace gridsnip::fuzz {

struct Rpc {
  std::string_view name;
  const google::protobuf::Message& request;
};

inline const std::array<Rpc, 7> kRpcs = {{
    {"Sample", v1::SampleRequest::default_instance()},
    {"SampleStream", v1::SampleStreamRequest::default_instance()},
    {"SampleBackward", v1::SampleBackwardRequest::default_instance()},
    {"RaggedToDense", v1::RaggedToDenseRequest::default_instance()},
    {"BuildRulebook", v1::BuildRulebookRequest::default_instance()},
    {"SparseConv", v1::SparseConvRequest::default_instance()},
    {"Copy", v1::CopyRequest::default_instance()},
}};

inline const Rpc& RpcOf(uint8_t choice) { return kRpcs[choice % kRpcs.size()]; }

}  // namespace gridsnip::fuzz

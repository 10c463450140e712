// What each fuzzer defines. A folder given as its first argument is its corpus, and gets the seeds.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"

namespace gridsnip::fuzz {

std::vector<std::string> Seeds();

// Aborts on a finding.
void Try(std::string_view input);

// Bad input gets one line of text, whatever bytes it holds.
inline void CheckIsRefusal(const absl::Status& status) {
  CHECK(absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status)) << status;
  CHECK(!status.message().empty());
  CHECK(std::ranges::none_of(status.message(), [](uint8_t byte) { return byte < ' '; })) << status;
}

}  // namespace gridsnip::fuzz

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gridsnip::proto {

inline constexpr std::string_view kPemCertificate = "CERTIFICATE";
inline constexpr std::string_view kPemKey = "PRIVATE KEY";

// The text of a file that has a block of that kind.
absl::StatusOr<std::string> ReadPem(const std::string& path, std::string_view kind);

}  // namespace gridsnip::proto

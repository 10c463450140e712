#include "gridsnip/proto/pem.h"

#include <cerrno>
#include <fstream>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::proto {

absl::StatusOr<std::string> ReadPem(const std::string& path, std::string_view kind) {
  const std::string name = absl::Utf8SafeCHexEscape(path);
  const std::ifstream file(path);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read " + name);
  std::ostringstream text;
  text << file.rdbuf();
  if (!absl::StrContains(text.view(), absl::StrCat(kind, "-----"))) {
    return Invalid(name, " has no ", kind, " block; expected a PEM file");
  }
  // OpenSSL would ask for its password on the terminal.
  if (kind == kPemKey && (absl::StrContains(text.view(), "BEGIN ENCRYPTED") ||
                          absl::StrContains(text.view(), "4,ENCRYPTED"))) {
    return Invalid(name, " is encrypted; expected a key without a password");
  }
  return text.str();
}

}  // namespace gridsnip::proto

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace gridsnip::command {

using Path = std::filesystem::path;

// `text` with its control characters escaped, for a message.
std::string Printable(std::string_view text);

// `status`, with the file's name ahead of its message.
absl::Status InFile(const Path& path, const absl::Status& status);

absl::StatusOr<std::string> ReadFile(const Path& path);

// And the folders above it, where they are missing.
absl::Status MakeFolder(const Path& folder);

// Writes files under temporary names, so that none appears until all are whole.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  // Removes whatever was not committed.
  ~OutputFiles();

  absl::Status Add(const Path& path, const absl::Cord& content);
  absl::Status Commit();

 private:
  std::vector<Path> paths_;
};

}  // namespace gridsnip::command

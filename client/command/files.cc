#include "gridsnip/client/command/files.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace gridsnip::command {
namespace {

absl::Status FileError(int error, std::string_view action, const Path& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", Printable(path.native())));
}

Path TemporaryName(const Path& path) {
  return path.parent_path() / absl::StrCat(".", path.filename().native(), ".", getpid(), ".part");
}

}  // namespace

std::string Printable(std::string_view text) { return absl::Utf8SafeCHexEscape(text); }

absl::Status InFile(const Path& path, const absl::Status& status) {
  return {status.code(), absl::StrCat(Printable(path.native()), ": ", status.message())};
}

absl::StatusOr<std::string> ReadFile(const Path& path) {
  // In blocks, because a pipe has no size.
  constexpr size_t kBlock = 16 << 10;
  std::ifstream file(path, std::ios::binary);
  std::string content;
  while (file) {
    const size_t size = content.size();
    content.resize(size + kBlock);
    content.resize(size + file.read(&content[size], kBlock).gcount());
  }
  if (!file.eof()) return FileError(errno, "read", path);
  content.shrink_to_fit();
  return content;
}

absl::Status MakeFolder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return error ? FileError(error.value(), "make the folder", folder) : absl::OkStatus();
}

OutputFiles::~OutputFiles() {
  std::error_code ignored;
  for (const Path& path : paths_) std::filesystem::remove(TemporaryName(path), ignored);
}

absl::Status OutputFiles::Add(const Path& path, const absl::Cord& content) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    return FileError(EISDIR, "write", path);
  }
  paths_.push_back(path);
  std::ofstream file(TemporaryName(path), std::ios::binary);
  file << content;
  file.close();
  return file ? absl::OkStatus() : FileError(errno, "write", path);
}

absl::Status OutputFiles::Commit() {
  for (; !paths_.empty(); paths_.pop_back()) {
    std::error_code error;
    std::filesystem::rename(TemporaryName(paths_.back()), paths_.back(), error);
    if (error) return FileError(error.value(), "write", paths_.back());
  }
  return absl::OkStatus();
}

}  // namespace gridsnip::command

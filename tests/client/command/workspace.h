#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gridsnip::testing {

struct Outcome {
  int exit_status = 0;
  std::string out;
  std::string err;
};

// A new folder, which is the working directory until it is removed with this object.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
  std::string path_ = std::filesystem::temp_directory_path() / "gridsnip-XXXXXX";
};

void WriteFile(const std::filesystem::path& path, std::string_view content);

// In order, hidden ones included.
std::vector<std::string> FileNames(const std::filesystem::path& folder);

// Runs a program that lies beside this test's executable. `command` is split at its spaces.
// `meanwhile` is called with its process id once it has started.
Outcome RunProgram(std::string_view command, const std::function<void(pid_t)>& meanwhile = {});

}  // namespace gridsnip::testing

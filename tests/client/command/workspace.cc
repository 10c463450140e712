#include "gridsnip/tests/client/command/workspace.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gridsnip/tests/support/test_data.h"

namespace gridsnip::testing {
namespace {

std::string ReadAndClose(int descriptor) {
  std::string content = ReadFile(absl::StrCat("/proc/self/fd/", descriptor));
  close(descriptor);
  return content;
}

}  // namespace

Workspace::Workspace() {
  if (mkdtemp(path_.data()) == nullptr) std::abort();
  std::filesystem::current_path(path_);
}

Workspace::~Workspace() {
  std::filesystem::current_path(previous_);
  std::filesystem::remove_all(path_);
}

void WriteFile(const std::filesystem::path& path, std::string_view content) {
  EXPECT_TRUE(std::ofstream(path, std::ios::binary) << content << std::flush) << path;
}

std::vector<std::string> FileNames(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Outcome RunProgram(std::string_view command, const std::function<void(pid_t)>& meanwhile) {
  std::vector<std::string> words = absl::StrSplit(command, ' ', absl::SkipEmpty());
  words[0] = std::filesystem::read_symlink("/proc/self/exe").replace_filename(words[0]);
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  const int out = memfd_create("out", MFD_CLOEXEC);
  const int err = memfd_create("err", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) {
    if (meanwhile) meanwhile(child);
    waitpid(child, &status, 0);
  }
  posix_spawn_file_actions_destroy(&actions);
  EXPECT_TRUE(WIFEXITED(status)) << command << " crashed or did not start";
  return {WEXITSTATUS(status), ReadAndClose(out), ReadAndClose(err)};
}

}  // namespace gridsnip::testing

#include "gridsnip/tests/e2e/server_process.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "gridsnip/tests/support/test_data.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {
namespace {

constexpr absl::Duration kPatience = absl::Minutes(2);
constexpr absl::Duration kPollPeriod = absl::Milliseconds(2);

}  // namespace

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(
    const std::vector<std::string>& flags) {
  const char* wrapper = std::getenv("GRIDSNIP_SERVER_WRAPPER");
  std::vector<std::string> command =
      absl::StrSplit(absl::NullSafeStringView(wrapper), ' ', absl::SkipEmpty());
  command.push_back(
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("gridsnip-server"));
  command.insert(command.end(), {"--device", "cpu"});
  if (std::ranges::none_of(flags, [](const auto& flag) { return flag.starts_with("--listen"); })) {
    command.insert(command.end(), {"--listen", "127.0.0.1:0"});
  }
  command.insert(command.end(), flags.begin(), flags.end());

  std::unique_ptr<ServerProcess> server(new ServerProcess(std::move(command)));
  const absl::Time deadline = absl::Now() + kPatience;
  while (!server->HasExited() && absl::Now() < deadline) {
    const std::string output = server->Output();
    const size_t line = output.find("listening on ");
    std::array<char, 256> address{};
    if (line != std::string::npos && output.ends_with('\n') &&
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
        std::sscanf(&output[line], "listening on %255s (pid %d)", address.data(),
                    &server->server_) == 2) {
      server->address_ = address.data();
      return server;
    }
    absl::SleepFor(kPollPeriod);
  }
  const int status = server->Stop(SIGKILL);
  return absl::FailedPreconditionError(
      absl::StrCat("the server exited with status ", status, ":\n", server->Output()));
}

ServerProcess::ServerProcess(std::vector<std::string> command)
    : output_(memfd_create("server output", MFD_CLOEXEC)) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  server_ = child_ = fork();
  if (child_ < 0) std::abort();
  if (child_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output_, STDOUT_FILENO);
    dup2(output_, STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
}

ServerProcess::~ServerProcess() {
  if (!exit_status_) {
    EXPECT_EQ(Stop(SIGTERM), 0) << Output();
  }
  close(output_);
}

int ServerProcess::Stop(int signal) {
  if (!HasExited()) kill(server_, signal);
  const absl::Time deadline = absl::Now() + kPatience;
  while (!HasExited()) {
    if (absl::Now() > deadline) kill(child_, SIGKILL);
    absl::SleepFor(kPollPeriod);
  }
  return *exit_status_;
}

bool ServerProcess::HasExited() {
  int status = 0;
  if (!exit_status_ && waitpid(child_, &status, WNOHANG) == child_) {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_status_.has_value();
}

std::string ServerProcess::Output() const {
  return ReadFile(absl::StrCat("/proc/self/fd/", output_));
}

bool ServerProcess::AwaitOutput(const std::string& words, size_t times) const {
  for (const absl::Time deadline = absl::Now() + kPatience; absl::Now() < deadline;) {
    const std::vector<std::string> parts = absl::StrSplit(Output(), words);
    if (parts.size() > times) return true;
    absl::SleepFor(kPollPeriod);
  }
  return false;
}

int64_t ServerProcess::MemoryBytes(const std::string& field) const {
  std::ifstream status(absl::StrCat("/proc/", server_, "/status"));
  for (std::string word; status >> word && word != field;) {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace gridsnip::testing

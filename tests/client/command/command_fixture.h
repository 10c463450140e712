#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gridsnip/codecs/image.h"
#include "gridsnip/codecs/npy.h"
#include "gridsnip/codecs/png_codec.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"
#include "gridsnip/tests/support/test_data.h"

namespace gridsnip::testing {

inline Tensor Load(const std::filesystem::path& path) {
  const std::string file = ReadFile(path);
  const absl::StatusOr<Tensor> tensor = path.extension() == ".npy"
                                            ? codecs::DecodeNpy(absl::Cord(file))
                                            : codecs::DecodeImage(file, {ColorMode::kUnchanged});
  EXPECT_OK(tensor);
  return tensor.value_or(Tensor{});
}

inline std::vector<double> Values(const std::filesystem::path& path) {
  return Load(path).Values<double>();
}

inline void Save(const std::filesystem::path& path, const Tensor& tensor) {
  WriteFile(path, path.extension() == ".npy" ? std::string(*codecs::EncodeNpy(tensor))
                                             : *codecs::EncodePng(tensor));
}

// Each test has its own server and its own working directory.
class CommandFixture : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_OK_AND_ASSIGN(server, ServerProcess::Start()); }

  Outcome Gridsnip(std::string_view arguments, const std::function<void(pid_t)>& meanwhile = {}) {
    return RunProgram(absl::StrCat("gridsnip ", arguments, " --server ", server->address()),
                      meanwhile);
  }

  Outcome Succeeds(std::string_view arguments) {
    Outcome outcome = Gridsnip(arguments);
    EXPECT_EQ(outcome.exit_status, 0) << arguments << "\n" << outcome.err;
    return outcome;
  }

  void ExpectFailure(std::string_view arguments, int exit_status, std::string_view message) {
    const std::vector<std::string> before = FileNames(".");
    const Outcome outcome = Gridsnip(arguments);
    EXPECT_EQ(outcome.exit_status, exit_status) << arguments;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(message));
    EXPECT_EQ(FileNames("."), before) << arguments;
  }

  Workspace workspace;
  std::unique_ptr<ServerProcess> server;
};

}  // namespace gridsnip::testing

// Runs calls on one SIMD target or on CUDA, so that one suite covers them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/sample_task.h"
#include "gridsnip/tests/kernels/call.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {

absl::StatusOr<SamplePlan> Plan(const Call& call, const WorkLimits& limits = {});

// Every SIMD target that this processor runs, and "CUDA".
std::vector<std::string> BackendNames();

class BackendTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  // The calls share one launch. These throw if a call is not valid.
  std::vector<Result> SampleTogether(const std::vector<Call>& calls);
  std::vector<Gradients> BackwardTogether(const std::vector<Call>& calls);
  Result Sample(const Call& call) { return SampleTogether({call})[0]; }
  Gradients Backward(const Call& call) { return BackwardTogether({call})[0]; }

  // Memory of the backend, which lasts until the test ends. On the CPU it is cheap until touched,
  // and a forbidden page follows it.
  std::byte* Allocate(size_t bytes);
  void Copy(void* to, const void* from, size_t bytes) const;
  void Launch(const std::vector<SampleTask>& tasks);

 private:
  [[nodiscard]] bool OnCuda() const { return GetParam() == "CUDA"; }
  std::byte* Upload(std::string_view bytes);
  std::byte* Poisoned(size_t bytes);
  std::string Download(const void* memory, size_t bytes) const;
  SampleTask TaskFor(const Call& call, const SamplePlan& plan);
  void Launch(const std::vector<GradientTask>& tasks);

  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace gridsnip::testing

#define GRIDSNIP_ON_EACH_BACKEND(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, ::testing::ValuesIn(testing::BackendNames()), \
                           [](const auto& backend) { return backend.param; })

// Runs calls on one SIMD target or on CUDA, so that one suite covers them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "gridsnip/kernels/sample_task.h"
#include "gridsnip/tests/kernels/call.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {

// For the pixel types, int32 and int64. `type` holds every value exactly.
std::string Encode(ElementType type, const std::vector<double>& values);
std::vector<double> Decode(ElementType type, const std::string& bytes);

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

  [[nodiscard]] bool OnCuda() const { return GetParam() == "CUDA"; }
  // On CUDA the copy starts `skew` bytes past an aligned address.
  std::byte* Upload(std::string_view bytes, size_t skew = 0);
  template <typename T>
  T* UploadAll(const std::vector<T>& values) {
    return reinterpret_cast<T*>(
        Upload({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}));
  }
  // Reads as NaN in every floating type.
  std::byte* Poisoned(size_t bytes);
  // Room for a result. Writing past it fails the test, at the latest in `DownloadGuarded`.
  std::byte* Guarded(size_t bytes, size_t skew = 0);
  std::string DownloadGuarded(const void* memory, size_t bytes) const;
  Fault* NewFault();
  absl::Status Reported(const Fault* fault) const;

  // Frees, at the end of the caller's scope, what is allocated from now on.
  auto ReleaseNewMemory() {
    return absl::Cleanup([this, held = memory_.size()] { memory_.resize(held); });
  }

  // For a CUDA launch: what uploads its tables, and a wait for its end.
  auto Uploader() {
    return [this](absl::Span<const std::byte> tables) -> absl::StatusOr<const void*> {
      return Upload({reinterpret_cast<const char*>(tables.data()), tables.size()});
    };
  }
  static void Await(const absl::Status& launch);

 private:
  std::string Download(const void* memory, size_t bytes) const;
  SampleTask TaskFor(const Call& call, const SamplePlan& plan);
  void Launch(const std::vector<GradientTask>& tasks);

  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace gridsnip::testing

#define GRIDSNIP_ON_EACH_BACKEND(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, ::testing::ValuesIn(testing::BackendNames()), \
                           [](const auto& backend) { return backend.param; })

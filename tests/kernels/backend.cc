#include "gridsnip/tests/kernels/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/kernels/cpu/targets.h"
#include "gridsnip/kernels/fault.h"
#include "gridsnip/tests/support/status.h"
#include "hwy/targets.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/sample.h"
#endif

namespace gridsnip::testing {
namespace {

template <typename Convert>
std::string EncodeWith(const std::vector<double>& values, Convert convert) {
  std::string bytes;
  for (const double value : values) {
    const auto element = convert(value);
    bytes.append(reinterpret_cast<const char*>(&element), sizeof(element));
  }
  return bytes;
}

template <typename T>
std::string EncodeAs(const std::vector<double>& values) {
  return EncodeWith(values, [](double value) { return static_cast<T>(value); });
}

int64_t SourceGradientBytes(const GradientPlan& plan) {
  return plan.source_offsets.empty() ? 0 : plan.source_offsets.back();
}

constexpr size_t kGuardBytes = 256;
constexpr char kUnwritten = '\x7b';

}  // namespace

std::string Encode(ElementType type, const std::vector<double>& values) {
  switch (type) {
    case ElementType::kUint8:
      return EncodeAs<uint8_t>(values);
    case ElementType::kUint16:
      return EncodeAs<uint16_t>(values);
    case ElementType::kFloat16:
      return EncodeAs<_Float16>(values);
    case ElementType::kBfloat16:
      return EncodeWith(values, [](float value) {
        return static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16);
      });
    case ElementType::kFloat32:
      return EncodeAs<float>(values);
    case ElementType::kInt32:
      return EncodeAs<int32_t>(values);
    case ElementType::kInt64:
      return EncodeAs<int64_t>(values);
    default:
      return EncodeAs<double>(values);
  }
}

std::vector<double> Decode(ElementType type, const std::string& bytes) {
  return Tensor{type, {std::ssize(bytes) / ElementSize(type)}, absl::Cord(bytes)}.Values<double>();
}

absl::StatusOr<SamplePlan> Plan(const Call& call, const WorkLimits& limits) {
  SampleSpec spec = {.source_type = call.type,
                     .channels = call.images.empty() ? 0 : call.images[0].channels,
                     .kind = call.kind,
                     .regions_shape = call.shape,
                     .box_rule = call.box_rule,
                     .counts = call.counts,
                     .options = call.options};
  for (const ReferenceImage& image : call.images) {
    spec.sources.push_back({image.height, image.width, image.layout, image.scale});
  }
  if (call.checked_in_kernel) {
    spec.indices_in_task = call.indices.has_value();
  } else {
    spec.parameters = call.regions;
    spec.indices = call.indices;
  }
  return PlanSample(spec, limits);
}

std::vector<std::string> BackendNames() {
  std::vector<std::string> names = {"CUDA"};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    names.emplace_back(hwy::TargetName(target));
  }
  return names;
}

void BackendTest::SetUp() {
  if (OnCuda()) {
#ifdef GRIDSNIP_HAS_CUDA
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess) GTEST_SKIP() << "no CUDA device";
    return;
#else
    GTEST_SKIP() << "built without CUDA";
#endif
  }
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (hwy::TargetName(target) == GetParam()) hwy::SetSupportedTargetsForTest(target);
  }
  ASSERT_EQ(cpu::SimdTarget(), GetParam());
}

void BackendTest::TearDown() { hwy::SetSupportedTargetsForTest(0); }

std::byte* BackendTest::Allocate(size_t bytes) {
#ifdef GRIDSNIP_HAS_CUDA
  if (OnCuda()) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, bytes), cudaSuccess);
    memory_.emplace_back(memory, cudaFree);
    return static_cast<std::byte*>(memory);
  }
#endif
  const size_t page = getpagesize();
  const size_t usable = (bytes + page - 1) / page * page;
  void* pages = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  memory_.emplace_back(pages, [=](void* start) { munmap(start, usable + page); });
  std::byte* end = static_cast<std::byte*>(pages) + usable;
  EXPECT_EQ(mprotect(end, page, PROT_NONE), 0);
  return end - bytes;
}

void BackendTest::Copy(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
#ifdef GRIDSNIP_HAS_CUDA
  if (OnCuda()) {
    EXPECT_EQ(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), cudaSuccess);
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

std::byte* BackendTest::Upload(std::string_view bytes, size_t skew) {
  std::byte* memory = Allocate(skew + bytes.size()) + skew;
  Copy(memory, bytes.data(), bytes.size());
  return memory;
}

std::byte* BackendTest::Poisoned(size_t bytes) { return Upload(std::string(bytes, '\xff')); }

std::byte* BackendTest::Guarded(size_t bytes, size_t skew) {
  return Upload(std::string(bytes + (OnCuda() ? kGuardBytes : 0), kUnwritten), skew);
}

std::string BackendTest::DownloadGuarded(const void* memory, size_t bytes) const {
  std::string copy = Download(memory, bytes + (OnCuda() ? kGuardBytes : 0));
  EXPECT_EQ(copy.find_first_not_of(kUnwritten, bytes), std::string::npos)
      << "written past the end of " << bytes << " bytes";
  copy.resize(bytes);
  return copy;
}

Fault* BackendTest::NewFault() {
  return reinterpret_cast<Fault*>(Upload(std::string(sizeof(Fault), 0)));
}

absl::Status BackendTest::Reported(const Fault* fault) const {
  Fault copy;
  Copy(&copy, fault, sizeof(copy));
  return ToStatus(copy);
}

void BackendTest::Await(const absl::Status& launch) {
  ASSERT_OK(launch);
#ifdef GRIDSNIP_HAS_CUDA
  ASSERT_STREQ(cudaGetErrorName(cudaDeviceSynchronize()), "cudaSuccess");
#endif
}

std::string BackendTest::Download(const void* memory, size_t bytes) const {
  std::string copy(bytes, 0);
  Copy(copy.data(), memory, bytes);
  return copy;
}

SampleTask BackendTest::TaskFor(const Call& call, const SamplePlan& plan) {
  SampleTask task = {.plan = &plan, .fault = NewFault()};
  for (const ReferenceImage& image : call.images) {
    task.sources.push_back({Upload(Encode(call.type, image.values))});
  }
  if (ListsCoordinates(call.kind) || call.checked_in_kernel) {
    task.regions = Upload(Encode(CoordinateType(call.type), call.regions));
  }
  if (call.checked_in_kernel && call.indices) task.indices.data = UploadAll(*call.indices);
  return task;
}

void BackendTest::Launch(const std::vector<SampleTask>& tasks) {
  if (!OnCuda()) return cpu::Sample(tasks);
#ifdef GRIDSNIP_HAS_CUDA
  Await(cuda::Sample(tasks, Uploader(), nullptr));
#endif
}

void BackendTest::Launch(const std::vector<GradientTask>& tasks) {
  if (!OnCuda()) return cpu::SampleBackward(tasks);
#ifdef GRIDSNIP_HAS_CUDA
  Await(cuda::SampleBackward(tasks, Uploader(), nullptr));
#endif
}

std::vector<Result> BackendTest::SampleTogether(const std::vector<Call>& calls) {
  const auto release = ReleaseNewMemory();
  std::vector<Result> results(calls.size());
  std::vector<SampleTask> tasks;
  for (size_t i = 0; i < calls.size(); ++i) {
    results[i].plan = Plan(calls[i]).value();
    tasks.push_back(TaskFor(calls[i], results[i].plan));
    tasks[i].output = Poisoned(results[i].plan.output_bytes);
  }
  Launch(tasks);
  for (size_t i = 0; i < calls.size(); ++i) {
    Result& result = results[i];
    result.bytes = Download(tasks[i].output, result.plan.output_bytes);
    result.values = Decode(result.plan.output_type, result.bytes);
    Copy(&result.fault, tasks[i].fault, sizeof(Fault));
  }
  return results;
}

std::vector<Gradients> BackendTest::BackwardTogether(const std::vector<Call>& calls) {
  const auto release = ReleaseNewMemory();
  std::vector<SamplePlan> forward(calls.size());
  std::vector<GradientPlan> plans(calls.size());
  std::vector<GradientTask> tasks;
  for (size_t i = 0; i < calls.size(); ++i) {
    forward[i] = Plan(calls[i]).value();
    plans[i] = PlanGradient(forward[i], calls[i].gradient).value();
    const int64_t workspace =
        OnCuda() ? plans[i].cuda_workspace_bytes : plans[i].cpu_workspace_bytes;
    tasks.push_back({TaskFor(calls[i], forward[i]), &plans[i],
                     Poisoned(SourceGradientBytes(plans[i])), Poisoned(plans[i].region_bytes),
                     Poisoned((workspace + 15) / 16 * 16)});
    tasks[i].forward.output = Upload(Encode(forward[i].output_type, calls[i].output_gradient));
  }
  Launch(tasks);
  std::vector<Gradients> results;
  for (size_t i = 0; i < calls.size(); ++i) {
    const std::string sources = Download(tasks[i].source_gradients, SourceGradientBytes(plans[i]));
    results.push_back({sources, Decode(calls[i].type, sources),
                       Decode(CoordinateType(calls[i].type),
                              Download(tasks[i].region_gradient, plans[i].region_bytes))});
  }
  return results;
}

}  // namespace gridsnip::testing

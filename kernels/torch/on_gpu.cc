#include "gridsnip/kernels/torch/devices.h"

#ifdef GRIDSNIP_HAS_CUDA

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <atomic>

#include "gridsnip/kernels/cuda/ragged.h"
#include "gridsnip/kernels/cuda/region_indices.h"
#include "gridsnip/kernels/cuda/rulebook.h"
#include "gridsnip/kernels/cuda/sample.h"
#include "gridsnip/kernels/cuda/sparse_conv.h"
#include "gridsnip/kernels/cuda/status.h"
#include "gridsnip/kernels/fault.h"
#include "gridsnip/kernels/torch/arguments.h"

namespace gridsnip::ops {
namespace {

std::atomic<bool> gpu_used = false;

// Host memory that kernels write to directly, so that looking at it needs no synchronisation.
Fault& SharedFault() {
  static Fault* const fault = [] {
    void* memory = nullptr;
    Throw(cuda::ToStatus(
        cudaHostAlloc(&memory, sizeof(Fault), cudaHostAllocPortable | cudaHostAllocMapped),
        "allocate pinned memory"));
    gpu_used = true;
    return new (memory) Fault;
  }();
  return *fault;
}

void ThrowEarlierFault() {
  const std::atomic_ref fault(SharedFault());
  if (fault.load().problem == Problem::kNone) return;
  const absl::Status status = ToStatus(fault.exchange({}));
  Throw({status.code(), absl::StrCat("in an earlier gridsnip call on a GPU, ", status.message())});
}

c10::Stream CurrentStream(at::Device device) {
  return c10::impl::getDeviceGuardImpl(at::kCUDA)->getStream(device);
}

bool IsCapturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  Throw(cuda::ToStatus(cudaStreamIsCapturing(stream, &capture), "query the stream"));
  return capture != cudaStreamCaptureStatusNone;
}

// This library has a CUDA runtime of its own, and libtorch's may not have set the device yet.
void ChooseDevice(int wanted) {
  int current = 0;
  Throw(cuda::ToStatus(cudaGetDevice(&current), "query the device"));
  if (current != wanted) Throw(cuda::ToStatus(cudaSetDevice(wanted), "choose the device"));
}

at::Tensor Upload(absl::Span<const std::byte> tables, at::Device device, cudaStream_t stream) {
  TORCH_CHECK(!IsCapturing(stream), "this call uploads ", tables.size(),
              " bytes of tables, which a CUDA graph cannot replay; keep the regions and indices on "
              "the GPU, and pass fewer images");
  at::Tensor uploaded = at::empty({std::ssize(tables)}, at::dtype(at::kByte).device(device));
  // The driver takes this much from pageable memory without waiting for the stream.
  constexpr size_t kMostUnpinnedBytes = size_t{64} << 10;
  if (tables.size() <= kMostUnpinnedBytes) {
    Throw(cuda::ToStatus(cudaMemcpyAsync(uploaded.mutable_data_ptr(), tables.data(), tables.size(),
                                         cudaMemcpyHostToDevice, stream),
                         "upload the tables"));
    return uploaded;
  }
  const at::Tensor pinned = at::empty(uploaded.sizes(), at::dtype(at::kByte).pinned_memory(true));
  std::ranges::copy(tables, static_cast<std::byte*>(pinned.mutable_data_ptr()));
  return uploaded.copy_(pinned, /*non_blocking=*/true);
}

// Calls `launch(fault, upload, stream)`.
void OnGpu(at::Device device, const auto& launch) {
  const c10::DeviceGuard guard(device);
  ChooseDevice(device.index());
  ThrowEarlierFault();
  auto* const stream = static_cast<cudaStream_t>(CurrentStream(device).native_handle());
  at::Tensor uploaded;
  const auto upload = [&](absl::Span<const std::byte> tables) -> absl::StatusOr<const void*> {
    uploaded = Upload(tables, device, stream);
    return uploaded.const_data_ptr();
  };
  Throw(launch(&SharedFault(), upload, stream));
}

template <auto kLaunch>
void LaunchAlone(auto& task, at::Device device) {
  OnGpu(device, [&](Fault* fault, cuda::UploadTables upload, cudaStream_t stream) {
    task.fault = fault;
    return kLaunch({&task, 1}, upload, stream);
  });
}

}  // namespace

void RunOnGpu(SampleTask& task, at::Device device) { LaunchAlone<cuda::Sample>(task, device); }

void RunOnGpu(RaggedTask& task, at::Device device) {
  LaunchAlone<cuda::RaggedToDense>(task, device);
}

void RunOnGpu(SparseConvTask& task, at::Device device) {
  LaunchAlone<cuda::SparseConv>(task, device);
}

void RunOnGpu(RulebookTask& task, at::Device device) {
  LaunchAlone<cuda::FindNeighbours>(task, device);
}

void RunOnGpu(GradientTask& task, at::Device device) {
  OnGpu(device, [&](Fault* fault, cuda::UploadTables upload, cudaStream_t stream) {
    task.forward.fault = fault;
    return cuda::SampleBackward({&task, 1}, upload, stream);
  });
}

void ExpandCountsOnGpu(const at::Tensor& counts, const at::Tensor& indices) {
  OnGpu(counts.device(), [&](Fault* fault, cuda::UploadTables, cudaStream_t stream) {
    return cuda::CountsToIndices(
        absl::MakeSpan(counts.const_data_ptr<int64_t>(), counts.numel()),
        absl::MakeSpan(indices.mutable_data_ptr<int64_t>(), indices.numel()), fault, stream);
  });
}

void ListNeighboursOnGpu(const SparseConvPlan& plan, GivenRulebook given,
                         const at::Tensor& neighbours) {
  OnGpu(neighbours.device(), [&](Fault* fault, cuda::UploadTables, cudaStream_t stream) {
    return cuda::ListNeighbours(plan, given, neighbours.mutable_data_ptr<int32_t>(), fault, stream);
  });
}

at::Tensor OutputVoxelsOnGpu(const RulebookPlan& plan, const at::Tensor& inputs) {
  // libtorch gives freed memory only to later work on the same stream.
  std::vector<at::Tensor> kept;
  const auto scratch = [&](int64_t bytes) {
    return kept.emplace_back(at::empty({bytes}, inputs.options().dtype(at::kByte)))
        .mutable_data_ptr();
  };
  const int64_t width = inputs.size(1);
  at::Tensor outputs;
  const auto result = [&](int64_t bytes) {
    outputs = at::empty({bytes / (width * inputs.element_size()), width}, inputs.options());
    return outputs.mutable_data_ptr();
  };
  OnGpu(inputs.device(), [&](Fault*, cuda::UploadTables, cudaStream_t stream) {
    TORCH_CHECK(!IsCapturing(stream),
                "a CUDA graph cannot replay this call, because the size of the rulebook "
                "depends on the coordinates; only a submanifold's can be captured");
    return cuda::OutputVoxels(plan, inputs.const_data_ptr<int32_t>(), scratch, result, stream)
        .status();
  });
  return outputs;
}

void CheckErrors() {
  if (!gpu_used) return;
  CurrentStream(c10::impl::getDeviceGuardImpl(at::kCUDA)->getDevice()).synchronize();
  ThrowEarlierFault();
}

}  // namespace gridsnip::ops

#else

#include "gridsnip/kernels/torch/operators.h"

namespace gridsnip::ops {
namespace {

[[noreturn]] void RefuseGpu() {
  TORCH_CHECK(false, "the tensors are on a GPU, but this gridsnip was built without CUDA");
}

}  // namespace

void RunOnGpu(SampleTask&, at::Device) { RefuseGpu(); }
void RunOnGpu(GradientTask&, at::Device) { RefuseGpu(); }
void RunOnGpu(RaggedTask&, at::Device) { RefuseGpu(); }
void RunOnGpu(SparseConvTask&, at::Device) { RefuseGpu(); }
void RunOnGpu(RulebookTask&, at::Device) { RefuseGpu(); }
void ExpandCountsOnGpu(const at::Tensor&, const at::Tensor&) { RefuseGpu(); }
void ListNeighboursOnGpu(const SparseConvPlan&, GivenRulebook, const at::Tensor&) { RefuseGpu(); }
at::Tensor OutputVoxelsOnGpu(const RulebookPlan&, const at::Tensor&) { RefuseGpu(); }
void CheckErrors() {}

}  // namespace gridsnip::ops

#endif

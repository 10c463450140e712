#include "gridsnip/kernels/torch/devices.h"

#ifdef GRIDSNIP_HAS_CUDA

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <atomic>

#include "gridsnip/kernels/cuda/region_indices.h"
#include "gridsnip/kernels/cuda/sample.h"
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

// Calls `launch(fault, upload, stream)`.
void OnGpu(at::Device device, const auto& launch) {
  const c10::DeviceGuard guard(device);
  // This library has a CUDA runtime of its own, and libtorch's may not have set the device yet.
  Throw(cuda::ToStatus(cudaSetDevice(device.index()), "choose the device"));
  ThrowEarlierFault();
  auto* const stream = static_cast<cudaStream_t>(CurrentStream(device).native_handle());
  at::Tensor uploaded;
  const auto upload = [&](absl::Span<const std::byte> tables) -> absl::StatusOr<const void*> {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    Throw(cuda::ToStatus(cudaStreamIsCapturing(stream, &capture), "query the stream"));
    TORCH_CHECK(capture == cudaStreamCaptureStatusNone, "this call uploads ", tables.size(),
                " bytes of tables, which a CUDA graph cannot replay; keep the regions and indices "
                "on the GPU, "
                "and pass fewer images");
    const at::Tensor pinned =
        at::empty({std::ssize(tables)}, at::dtype(at::kByte).pinned_memory(true));
    std::ranges::copy(tables, static_cast<std::byte*>(pinned.mutable_data_ptr()));
    uploaded = pinned.to(device, at::kByte, /*non_blocking=*/true);
    return uploaded.const_data_ptr();
  };
  Throw(launch(&SharedFault(), upload, stream));
}

}  // namespace

void RunOnGpu(SampleTask& task, at::Device device) {
  OnGpu(device, [&](Fault* fault, cuda::UploadTables upload, cudaStream_t stream) {
    task.fault = fault;
    return cuda::Sample({&task, 1}, upload, stream);
  });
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

void RefuseGpu() {
  TORCH_CHECK(false, "the tensors are on a GPU, but this gridsnip was built without CUDA");
}

}  // namespace

void RunOnGpu(SampleTask&, at::Device) { RefuseGpu(); }
void RunOnGpu(GradientTask&, at::Device) { RefuseGpu(); }
void ExpandCountsOnGpu(const at::Tensor&, const at::Tensor&) { RefuseGpu(); }
void CheckErrors() {}

}  // namespace gridsnip::ops

#endif

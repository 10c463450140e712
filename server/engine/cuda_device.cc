// Each lane has a stream, on which it uploads, launches and downloads one batch. So one lane's
// transfers overlap another's kernel.
#include <cuda_runtime_api.h>

#include <cstring>
#include <utility>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/status.h"
#include "gridsnip/server/engine/device.h"

namespace gridsnip::server {
namespace {

using cuda::ToStatus;

// A lane each for uploading, computing, downloading and replying. A full batch spends about a
// millisecond on the bus, and a brief one about as long as a launch takes.
constexpr BatchPolicy kPolicy = {.lanes = 4, .max_cost = 64 << 20, .brief_cost = 1 << 20};
constexpr int64_t kWorkPerByte = 16;

// The current device belongs to each thread, and any thread may allocate.
absl::Status Select(int ordinal) { return ToStatus(cudaSetDevice(ordinal), "select the device"); }

std::shared_ptr<BufferPool> MakePool(int ordinal, int64_t kept_bytes, const char* action,
                                     cudaError_t (*allocate)(void**, size_t),
                                     cudaError_t (*release)(void*)) {
  const auto allocator = [=](int64_t bytes) -> absl::StatusOr<BufferPool::Memory> {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal));
    void* memory = nullptr;
    if (const cudaError_t error = allocate(&memory, bytes); error != cudaSuccess) {
      cudaGetLastError();  // Or this thread's next launch would be blamed for it.
      return ToStatus(error, action);
    }
    return BufferPool::Memory(static_cast<std::byte*>(memory), [=](std::byte* slab) {
      if (Select(ordinal).ok()) release(slab);
    });
  };
  return std::make_shared<BufferPool>(allocator, BufferPool::Options{kept_bytes});
}

absl::Status Copy(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind,
                  cudaStream_t stream) {
  if (bytes == 0) return absl::OkStatus();
  return ToStatus(cudaMemcpyAsync(to, from, bytes, kind, stream), "start a transfer");
}

// A job's scratch holds its input, its output and then its workspace.
int64_t OutputOffset(const Job::Sizes& sizes) {
  return RoundUp(sizes.input_bytes, BufferPool::kAlignment);
}

int64_t WorkspaceOffset(const Job::Sizes& sizes) {
  return OutputOffset(sizes) + RoundUp(sizes.output_bytes, BufferPool::kAlignment);
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, const cudaDeviceProp& properties, int64_t kept_bytes)
      : ordinal_(ordinal),
        description_{
            absl::StrCat("cuda:", ordinal, " (", properties.name, ")"), kPolicy, kWorkPerByte,
            MakePool(ordinal, kept_bytes, "allocate pinned memory", cudaMallocHost, cudaFreeHost),
            MakePool(ordinal, kept_bytes, "allocate GPU memory", cudaMalloc, cudaFree)} {}

  ~CudaDevice() override {
    for (cudaStream_t stream : streams_) cudaStreamDestroy(stream);
  }

  absl::Status CreateStreams() {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    for (int lane = 0; lane < kPolicy.lanes; ++lane) {
      cudaStream_t stream = nullptr;
      GRIDSNIP_RETURN_IF_ERROR(
          ToStatus(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream"));
      streams_.push_back(stream);
    }
    return absl::OkStatus();
  }

  const Description& description() const override { return description_; }

  int64_t ScratchBytes(const Job::Sizes& sizes) const override {
    return WorkspaceOffset(sizes) + sizes.cuda_workspace_bytes;
  }

  absl::Status Run(int lane, absl::Span<const JobMemory> batch) override {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    std::vector<Buffer> tables;
    absl::Status status = Enqueue(batch, streams_[lane], tables);
    // After a failure too, since transfers that did start still use the buffers.
    status.Update(ToStatus(cudaStreamSynchronize(streams_[lane]), "run a batch"));
    return status;
  }

  absl::Status CheckHealth() override {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    // This clears an ordinary error. One that has destroyed the context comes back from every call.
    cudaGetLastError();
    return ToStatus(cudaDeviceSynchronize(), "recover");
  }

 private:
  // `tables` gets buffers that must live until the stream is done.
  absl::Status Enqueue(absl::Span<const JobMemory> batch, cudaStream_t stream,
                       std::vector<Buffer>& tables) const {
    std::vector<JobMemory> on_device;
    on_device.reserve(batch.size());
    for (const JobMemory& host : batch) {
      const Job::Sizes sizes = host.job->sizes();
      std::byte* scratch = host.workspace;
      on_device.push_back(
          {host.job, scratch, scratch + OutputOffset(sizes), scratch + WorkspaceOffset(sizes)});
      GRIDSNIP_RETURN_IF_ERROR(
          Copy(scratch, host.input, sizes.input_bytes, cudaMemcpyHostToDevice, stream));
    }

    const auto upload = [&](absl::Span<const std::byte> bytes) -> absl::StatusOr<const void*> {
      GRIDSNIP_ASSIGN_OR_RETURN(Buffer pinned, description_.host_pool->Take(bytes.size()));
      GRIDSNIP_ASSIGN_OR_RETURN(Buffer remote, description_.scratch_pool->Take(bytes.size()));
      std::byte* from = tables.emplace_back(std::move(pinned)).get();
      std::byte* to = tables.emplace_back(std::move(remote)).get();
      std::memcpy(from, bytes.data(), bytes.size());
      GRIDSNIP_RETURN_IF_ERROR(Copy(to, from, bytes.size(), cudaMemcpyHostToDevice, stream));
      return to;
    };
    GRIDSNIP_RETURN_IF_ERROR(batch[0].job->EnqueueOnCuda(on_device, upload, stream));

    for (size_t i = 0; i < batch.size(); ++i) {
      GRIDSNIP_RETURN_IF_ERROR(Copy(batch[i].output, on_device[i].output,
                                    batch[i].job->sizes().output_bytes, cudaMemcpyDeviceToHost,
                                    stream));
    }
    return absl::OkStatus();
  }

  const int ordinal_;
  const Description description_;
  std::vector<cudaStream_t> streams_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, int64_t kept_bytes) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    return absl::NotFoundError(absl::StrCat("no CUDA device: ", cudaGetErrorString(error)));
  }
  if (ordinal >= count) {
    return absl::NotFoundError(absl::StrCat("no CUDA device ", ordinal, ": there are ", count));
  }
  cudaDeviceProp properties{};
  GRIDSNIP_RETURN_IF_ERROR(
      ToStatus(cudaGetDeviceProperties(&properties, ordinal), "describe the device"));
  auto device = std::make_unique<CudaDevice>(ordinal, properties, kept_bytes);
  GRIDSNIP_RETURN_IF_ERROR(device->CreateStreams());
  return device;
}

}  // namespace gridsnip::server

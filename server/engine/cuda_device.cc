// Each lane has a stream, on which it uploads, launches and downloads one batch. So one lane's
// transfers overlap another's kernel.
#include <cuda_runtime.h>

#include <cstring>
#include <utility>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cuda/status.h"
#include "gridsnip/server/engine/device.h"
#include "gridsnip/server/engine/nvjpeg_decoder.h"

namespace gridsnip::server {
namespace {

using cuda::ToStatus;

// A lane each for uploading, computing, downloading and replying. A full batch spends about a
// millisecond on the bus, and a brief one about as long as a launch takes.
constexpr BatchPolicy kPolicy = {.lanes = 4, .max_cost = 64 << 20, .brief_cost = 1 << 20};
constexpr int64_t kWorkPerByte = 16;

// The current device belongs to each thread, and any thread may allocate.
absl::Status Select(int ordinal) { return ToStatus(cudaSetDevice(ordinal), "select the device"); }

std::shared_ptr<BufferPool> MakePool(int ordinal, BufferPool::Options options, const char* action,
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
  return std::make_shared<BufferPool>(allocator, std::move(options));
}

absl::Status Copy(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind,
                  cudaStream_t stream) {
  if (bytes == 0) return absl::OkStatus();
  return ToStatus(cudaMemcpyAsync(to, from, bytes, kind, stream), "start a transfer");
}

// A kernel that stores so little across the bus is done sooner than a transfer is started.
constexpr int64_t kMostDirectBytes = 16 << 10;

// Of a job's scratch, which holds a twin of each host block and then the workspace.
int64_t TwinBytes(const Block& block) {
  return block.on_gpu ? 0 : RoundUp(block.bytes, BufferPool::kAlignment);
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, const cudaDeviceProp& properties, int64_t kept_bytes,
             std::shared_ptr<JpegDecoder> jpeg_decoder, int64_t free_bytes)
      : ordinal_(ordinal),
        description_{
            absl::StrCat("cuda:", ordinal, " (", properties.name, ")"),
            kPolicy,
            kWorkPerByte,
            MakePool(ordinal, {kept_bytes}, "allocate pinned memory", cudaMallocHost, cudaFreeHost),
            MakeGpuPool(kept_bytes),
            MakeGpuPool(kept_bytes),
            /*is_gpu=*/true,
            std::move(jpeg_decoder),
            free_bytes} {}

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

  int64_t ScratchBytes(const JobBlocks& blocks) const override {
    int64_t bytes = TwinBytes(blocks.output) + blocks.job->sizes().cuda_workspace_bytes;
    for (const Block& input : blocks.inputs) bytes += TwinBytes(input);
    return bytes;
  }

  absl::Status Run(int lane, absl::Span<const JobBlocks* const> batch) override {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    std::vector<Buffer> tables;
    absl::Status status = Enqueue(batch, streams_[lane], tables);
    // After a failure too, since transfers that did start still use the buffers.
    status.Update(ToStatus(cudaStreamSynchronize(streams_[lane]), "run a batch"));
    return status;
  }

  absl::Status Read(const Block& block, void* to) override {
    if (!block.on_gpu) return Device::Read(block, to);
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    // The lanes' streams are non-blocking, so this waits for none of them.
    return ToStatus(cudaMemcpy(to, block.data.get(), block.bytes, cudaMemcpyDeviceToHost),
                    "read a resident tensor");
  }

  absl::StatusOr<Block> Pin(Block block) override {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    std::byte* start = block.data.get();
    if (const cudaError_t error = cudaHostRegister(start, block.bytes, cudaHostRegisterMapped);
        error != cudaSuccess) {
      cudaGetLastError();
      return ToStatus(error, "pin a shared buffer");
    }
    const auto unpin = [ordinal = ordinal_, mapped = block.data](std::byte* pinned) {
      if (Select(ordinal).ok()) cudaHostUnregister(pinned);
    };
    return Block{{start, unpin}, block.bytes};
  }

  absl::Status CheckHealth() override {
    GRIDSNIP_RETURN_IF_ERROR(Select(ordinal_));
    // This clears an ordinary error. One that has destroyed the context comes back from every call.
    cudaGetLastError();
    return ToStatus(cudaDeviceSynchronize(), "recover");
  }

 private:
  std::shared_ptr<BufferPool> MakeGpuPool(int64_t kept_bytes) const {
    const auto make_room = [this] {
      description_.scratch_pool->FreeIdleSlabs();
      description_.resident_pool->FreeIdleSlabs();
    };
    return MakePool(ordinal_, {.kept_bytes = kept_bytes, .make_room = make_room},
                    "allocate GPU memory", cudaMalloc, cudaFree);
  }

  // Lays out the job's scratch, and starts the transfers of its inputs.
  static absl::StatusOr<JobMemory> Upload(const JobBlocks& blocks, cudaStream_t stream) {
    JobMemory memory{.job = blocks.job, .workspace = blocks.scratch.get()};
    const auto twin_of = [&](const Block& block) {
      if (block.on_gpu) return block.data.get();
      return std::exchange(memory.workspace, memory.workspace + TwinBytes(block));
    };
    for (const Block& input : blocks.inputs) {
      std::byte* twin = twin_of(input);
      memory.input_blocks.push_back(twin);
      if (input.on_gpu) continue;
      GRIDSNIP_RETURN_IF_ERROR(
          Copy(twin, input.data.get(), input.bytes, cudaMemcpyHostToDevice, stream));
    }
    memory.output = twin_of(blocks.output);
    if (StoresToHost(blocks)) {
      GRIDSNIP_RETURN_IF_ERROR(ToStatus(
          cudaHostGetDevicePointer(&memory.output, blocks.output.data.get(), 0), "map an output"));
    }
    return memory;
  }

  static bool StoresToHost(const JobBlocks& blocks) {
    const Block& output = blocks.output;
    return !output.on_gpu && output.bytes > 0 && output.bytes <= kMostDirectBytes &&
           blocks.job->sizes().stores_output_once;
  }

  // `tables` gets buffers that must live until the stream is done.
  absl::Status Enqueue(absl::Span<const JobBlocks* const> batch, cudaStream_t stream,
                       std::vector<Buffer>& tables) const {
    std::vector<JobMemory> on_device(batch.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      GRIDSNIP_ASSIGN_OR_RETURN(on_device[i], Upload(*batch[i], stream));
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
    GRIDSNIP_RETURN_IF_ERROR(batch[0]->job->EnqueueOnCuda(on_device, upload, stream));

    for (size_t i = 0; i < batch.size(); ++i) {
      const Block& output = batch[i]->output;
      if (output.on_gpu || StoresToHost(*batch[i])) continue;
      GRIDSNIP_RETURN_IF_ERROR(Copy(output.data.get(), on_device[i].output, output.bytes,
                                    cudaMemcpyDeviceToHost, stream));
    }
    return absl::OkStatus();
  }

  const int ordinal_;
  const Description description_;
  std::vector<cudaStream_t> streams_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal, int64_t kept_bytes,
                                                       JpegBackend jpeg_backend) {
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
  GRIDSNIP_ASSIGN_OR_RETURN(std::shared_ptr<JpegDecoder> jpeg_decoder,
                            OpenNvjpegDecoder(ordinal, jpeg_backend));
  GRIDSNIP_RETURN_IF_ERROR(Select(ordinal));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  GRIDSNIP_RETURN_IF_ERROR(ToStatus(cudaMemGetInfo(&free_bytes, &total_bytes), "measure memory"));
  auto device = std::make_unique<CudaDevice>(ordinal, properties, kept_bytes,
                                             std::move(jpeg_decoder), free_bytes);
  GRIDSNIP_RETURN_IF_ERROR(device->CreateStreams());
  return device;
}

}  // namespace gridsnip::server

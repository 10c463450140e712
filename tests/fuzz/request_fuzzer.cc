// Takes a request's bytes through the server's handlers and the CPU kernels to those of its reply.
#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/targets.h"
#include "gridsnip/server/operations/located.h"
#include "gridsnip/server/rpc/methods.h"
#include "gridsnip/tests/fuzz/fuzzer.h"
#include "gridsnip/tests/fuzz/mutate_message.h"
#include "gridsnip/tests/fuzz/request_input.h"
#include "hwy/targets.h"
#include "oneapi/tbb/global_control.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace gridsnip::fuzz {
namespace {

using server::BufferPool;

constexpr ServerLimits kLimits = {.max_reply_bytes = 64 << 10,
                                  .max_sources = 64,
                                  .max_regions = 128,
                                  .max_samples = 1 << 14,
                                  .max_multiply_adds = 1 << 18,
                                  .max_decoded_pixels = 1 << 12,
                                  .memory_bytes = 4 << 20};

// Of this very size, so that the sanitizer sees any access past it.
BufferPool::Memory Allocate(int64_t bytes, uint8_t stale) {
  constexpr std::align_val_t kAlignment{BufferPool::kAlignment};
  void* memory = std::memset(operator new(bytes, kAlignment), stale, bytes);
  return {static_cast<std::byte*>(memory), [](std::byte* p) { operator delete(p, kAlignment); }};
}

absl::Status Reserve(int64_t bytes) {
  CHECK_GE(bytes, 0);
  return bytes <= kLimits.memory_bytes ? absl::OkStatus() : PastLimit("past the budget");
}

// One request, in memory whose every byte starts as `stale`.
class Call final : public server::Results {
 public:
  Call(const Rpc& rpc, uint8_t stale)
      : handler_(server::FindMethod(absl::StrCat("/gridsnip.v1.GridsnipService/", rpc.name))
                     ->make_handler()),
        stale_(stale) {}

  absl::Status Parse(std::string_view message) {
    const grpc::Slice slice(message.data(), message.size());
    grpc::ByteBuffer bytes(&slice, 1);
    GRIDSNIP_RETURN_IF_ERROR(handler_->Parse(bytes, envelope_));
    bool placed = false;
    handler_->ForEachTensor([&](auto, Tensor& tensor, auto) { placed |= tensor.place != nullptr; });
    return placed ? Invalid("this server keeps no tensors") : absl::OkStatus();
  }

  // Gives each tensor that a kernel can read in place an allocation of its own.
  void MakeResident() {
    handler_->ForEachTensor([&](std::string_view name, Tensor& tensor, proto::TensorUse use) {
      if (use > proto::TensorUse::kCoordinates || !tensor.Check(name).ok()) return;
      const int64_t bytes = tensor.bytes.size();
      const server::Block block = {Allocate(bytes, stale_), bytes};
      tensor.CopyTo(block.data.get());
      tensor.bytes.Clear();
      tensor.place =
          std::make_shared<server::Located>(Storage::kResident, server::Stored{block, tensor.type});
    });
  }

  absl::StatusOr<server::JobMemory> Stage() {
    server::Operation& operation = handler_->operation();
    server::Staging& staging = operation.staging();
    staging.ReserveWith(Reserve);
    GRIDSNIP_RETURN_IF_ERROR(handler_->Plan(kLimits));
    const server::Job::Sizes sizes = operation.sizes();
    // The server's budget relies on these.
    int64_t needed = 0;
    for (const int64_t part : {sizes.input_bytes, sizes.output_bytes, sizes.cpu_workspace_bytes,
                               staging.scratch_bytes(), operation.BookkeepingBytes()}) {
      CHECK_GE(part, 0);
      needed += part;
    }
    CHECK(sizes.work >= 0 && sizes.cuda_workspace_bytes >= 0);
    // The gradients of sources and of regions have padding between them.
    CHECK_LE(sizes.output_bytes, kLimits.max_reply_bytes + BufferPool::kAlignment);
    GRIDSNIP_RETURN_IF_ERROR(Reserve(needed));

    CHECK_OK(staging.Allocate({.host_pool = std::make_shared<BufferPool>(
                                   [this](int64_t bytes) { return Allocate(bytes, stale_); },
                                   BufferPool::Options{.slab_bytes = BufferPool::kAlignment})}));
    GRIDSNIP_RETURN_IF_ERROR(staging.Write());
    inputs_ = staging.TakeBlocks();
    output_ = Allocate(sizes.output_bytes, stale_);
    workspace_ = Allocate(sizes.cpu_workspace_bytes, stale_);
    server::JobMemory memory = {&operation, {}, output_.get(), workspace_.get()};
    for (const server::Block& input : inputs_) memory.input_blocks.push_back(input.data.get());
    return memory;
  }

  std::string Reply() {
    grpc::ByteBuffer bytes;
    CHECK_OK(handler_->Reply(*this, {}, envelope_, bytes));
    grpc::Slice slice;
    CHECK(bytes.DumpToSingleSlice(&slice).ok());
    return {slice.begin(), slice.end()};
  }

 private:
  Tensor Part(ElementType type, Shape shape, int64_t offset, std::optional<int64_t>) override {
    const int64_t bytes = ByteSize("a result", type, shape).value();
    CHECK(offset >= 0 && offset + bytes <= handler_->operation().sizes().output_bytes);
    const std::string_view part(reinterpret_cast<const char*>(output_.get()) + offset, bytes);
    return {type, std::move(shape), absl::Cord(part)};
  }

  Tensor Adopt(const Tensor& tensor) override {
    CHECK_OK(tensor.Check("a result"));
    CHECK(handler_->operation().ResultNeeds().adopted_bytes == tensor.bytes.size());
    return tensor;
  }

  const std::unique_ptr<server::Handler> handler_;
  const uint8_t stale_;
  server::Envelope envelope_;
  std::vector<server::Block> inputs_;
  BufferPool::Memory output_;
  BufferPool::Memory workspace_;
};

void Run(const std::vector<server::JobMemory>& batch) {
  CHECK(batch.front().job->SharesLaunchWith(*batch.back().job));
  batch[0].job->RunOnCpu(batch);
}

}  // namespace

void Try(std::string_view input) {
  static const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  if (input.empty()) return;
  const uint8_t choice = input[0];
  const std::string_view message = input.substr(1);
  hwy::SetSupportedTargetsForTest(targets[choice / kRpcs.size() % targets.size()]);

  Call alone(RpcOf(choice), 0x00);
  if (const absl::Status parsed = alone.Parse(message); !parsed.ok()) return CheckIsRefusal(parsed);
  const absl::StatusOr<server::JobMemory> memory = alone.Stage();
  if (!memory.ok()) return CheckIsRefusal(memory.status());
  Run({*memory});

  // A reply depends neither on the batch, nor on where tensors are, nor on what buffers held.
  Call sent(RpcOf(choice), 0xff);
  Call resident(RpcOf(choice), 0x5a);
  CHECK_OK(sent.Parse(message));
  CHECK_OK(resident.Parse(message));
  resident.MakeResident();
  Run({sent.Stage().value(), resident.Stage().value()});
  const std::string reply = alone.Reply();
  CHECK(sent.Reply() == reply);
  CHECK(resident.Reply() == reply);
}

}  // namespace gridsnip::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned int seed) {
  namespace fuzz = gridsnip::fuzz;
  if (size == 0 || seed % 16 == 0) return LLVMFuzzerMutate(data, size, max_size);
  // The same method on another target.
  if (seed % 16 == 1) data[0] = data[0] % fuzz::kRpcs.size() + seed / 16 % 8 * fuzz::kRpcs.size();
  const std::unique_ptr<google::protobuf::Message> message(fuzz::RpcOf(data[0]).request.New());
  if (!message->ParseFromArray(data + 1, size - 1)) return LLVMFuzzerMutate(data, size, max_size);
  fuzz::MutateMessage(*message, seed);
  return message->SerializeToArray(data + 1, max_size - 1) ? 1 + message->ByteSizeLong() : size;
}

// Each thread takes the files that are waiting, and decodes them in one call.
#include "gridsnip/server/engine/nvjpeg_decoder.h"

#include <cuda_runtime_api.h>
#include <nvjpeg.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/log/log.h"
#include "absl/synchronization/mutex.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/kernels/cuda/status.h"
#include "oneapi/tbb/info.h"

namespace gridsnip::server {
namespace {

using cuda::ToStatus;

// The host decodes a smaller image sooner than the GPU is asked and answers.
constexpr int64_t kLeastPixels = 256 * 256;
constexpr size_t kMostBatchFiles = 16;
constexpr int64_t kMostBatchBytes = 256 << 20;
constexpr int kHardwareThreads = 3;

absl::Status Check(nvjpegStatus_t status, std::string_view action) {
  if (status == NVJPEG_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("nvJPEG failed to ", action, ": error ", status));
}

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>,
                              std::integral_constant<decltype(kDestroy), kDestroy>>;

const unsigned char* Bytes(const Jpeg& jpeg) {
  return reinterpret_cast<const unsigned char*>(jpeg.file.TryFlat()->data());
}

// What one thread decodes with.
struct Lane {
  Owned<cudaStream_t, cudaStreamDestroy> stream;
  Owned<nvjpegJpegState_t, nvjpegJpegStateDestroy> state;
};

struct Order {
  std::vector<Jpeg> jpegs;
  JpegDecoder::Done done;
  std::vector<absl::Status> statuses = std::vector<absl::Status>(jpegs.size());
  std::atomic<size_t> left = jpegs.size();
};

struct File {
  std::shared_ptr<Order> order;
  size_t index;

  [[nodiscard]] const Jpeg& jpeg() const { return order->jpegs[index]; }

  void Finish(absl::Status status) const {
    order->statuses[index] = std::move(status);
    if (--order->left > 0) return;
    order->jpegs.clear();
    std::move(order->done)(std::move(order->statuses));
  }
};

// For a file that nvJPEG refuses. It gives the pixels after all, or says what is wrong.
absl::Status DecodeOnHost(const Jpeg& jpeg, cudaStream_t stream) {
  std::vector<std::byte> pixels(jpeg.pixels.bytes);
  GRIDSNIP_RETURN_IF_ERROR(
      codecs::DecodeImage(*jpeg.file.TryFlat(), jpeg.options, absl::MakeSpan(pixels)));
  absl::Status status = ToStatus(cudaMemcpyAsync(jpeg.pixels.data.get(), pixels.data(),
                                                 pixels.size(), cudaMemcpyHostToDevice, stream),
                                 "upload an image");
  status.Update(ToStatus(cudaStreamSynchronize(stream), "upload an image"));
  return status;
}

class NvjpegDecoder final : public JpegDecoder {
 public:
  NvjpegDecoder(int ordinal, nvjpegHandle_t library, bool on_hardware)
      : ordinal_(ordinal), on_hardware_(on_hardware), library_(library) {}

  ~NvjpegDecoder() override {
    absl::MutexLock lock(mutex_);
    stopping_ = true;
    waiting_changed_.SignalAll();
  }

  absl::Status StartThreads() {
    for (int i = 0; i < thread_count_; ++i) {
      cudaStream_t stream = nullptr;
      GRIDSNIP_RETURN_IF_ERROR(
          ToStatus(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream"));
      Lane lane{decltype(Lane::stream)(stream)};
      nvjpegJpegState_t state = nullptr;
      GRIDSNIP_RETURN_IF_ERROR(Check(nvjpegJpegStateCreate(library_.get(), &state), "start"));
      lane.state.reset(state);
      threads_.emplace_back([this, lane = std::move(lane)] { Serve(lane); });
    }
    return absl::OkStatus();
  }

  std::string_view name() const override { return on_hardware_ ? "hardware" : "cuda"; }

  bool Accepts(const Jpeg& jpeg) const override {
    const ColorMode mode = jpeg.options.color_mode;
    // nvJPEG reports no damage in a scan. Its hardware stops there, and the rest of the image is
    // then whatever its buffers held: other callers' pixels.
    if ((mode != ColorMode::kRgb && mode != ColorMode::kBgr) ||
        jpeg.header.height * jpeg.header.width < kLeastPixels ||
        !codecs::IsPlainJpeg(*jpeg.file.TryFlat(), cpu::TbbParallelFor)) {
      return false;
    }
    nvjpegJpegStream_t parsed = nullptr;
    if (nvjpegJpegStreamCreate(library_.get(), &parsed) != NVJPEG_STATUS_SUCCESS) return false;
    const Owned<nvjpegJpegStream_t, nvjpegJpegStreamDestroy> owner(parsed);
    unsigned int width = 0;
    unsigned int height = 0;
    int unsupported = 1;
    // The output is sized by libjpeg's reading of the header, so nvJPEG's must agree with that.
    return nvjpegJpegStreamParseHeader(library_.get(), Bytes(jpeg), jpeg.file.size(), parsed) ==
               NVJPEG_STATUS_SUCCESS &&
           nvjpegJpegStreamGetFrameDimensions(parsed, &width, &height) == NVJPEG_STATUS_SUCCESS &&
           width == jpeg.header.width && height == jpeg.header.height &&
           nvjpegDecodeBatchedSupported(library_.get(), parsed, &unsupported) ==
               NVJPEG_STATUS_SUCCESS &&
           unsupported == 0;
  }

  void Decode(std::vector<Jpeg> jpegs, Done done) override {
    const auto order = std::make_shared<Order>(std::move(jpegs), std::move(done));
    absl::MutexLock lock(mutex_);
    for (size_t i = 0; i < order->jpegs.size(); ++i) waiting_.push_back({order, i});
    waiting_changed_.Signal();
  }

 private:
  void Serve(const Lane& lane) {
    cudaSetDevice(ordinal_);
    for (std::vector<File> batch = Take(); !batch.empty(); batch = Take()) {
      const bool all_decoded = DecodeTogether(batch, lane).ok();
      // A batch has one status, so after a failure each file is tried alone.
      for (const File& file : batch) {
        const bool decoded = all_decoded || (batch.size() > 1 && DecodeTogether({file}, lane).ok());
        file.Finish(decoded ? absl::OkStatus() : DecodeOnHost(file.jpeg(), lane.stream.get()));
      }
    }
  }

  // Empty when it is time to stop.
  std::vector<File> Take() {
    absl::MutexLock lock(mutex_);
    while (waiting_.empty() && !stopping_) waiting_changed_.Wait(&mutex_);
    std::vector<File> batch;
    // Where threads do the Huffman decoding, each takes only its share.
    const size_t most = on_hardware_
                            ? kMostBatchFiles
                            : std::min(kMostBatchFiles, 1 + waiting_.size() / thread_count_);
    int64_t bytes = 0;
    for (auto next = waiting_.begin();
         next != waiting_.end() && batch.size() < most && bytes < kMostBatchBytes;) {
      if (!batch.empty() && next->jpeg().options.color_mode != batch[0].jpeg().options.color_mode) {
        ++next;
        continue;
      }
      bytes += next->jpeg().pixels.bytes;
      batch.push_back(std::move(*next));
      next = waiting_.erase(next);
    }
    if (!waiting_.empty()) waiting_changed_.Signal();
    return batch;
  }

  absl::Status DecodeTogether(absl::Span<const File> batch, const Lane& lane) {
    absl::Status status = Enqueue(batch, lane);
    status.Update(ToStatus(cudaStreamSynchronize(lane.stream.get()), "decode JPEG files"));
    if (!status.ok()) {
      cudaGetLastError();
      LOG_EVERY_N_SEC(WARNING, 10) << status.message();
    }
    return status;
  }

  absl::Status Enqueue(absl::Span<const File> batch, const Lane& lane) {
    std::vector<const unsigned char*> files;
    std::vector<size_t> lengths;
    std::vector<nvjpegImage_t> images;
    for (const File& file : batch) {
      const Jpeg& jpeg = file.jpeg();
      files.push_back(Bytes(jpeg));
      lengths.push_back(jpeg.file.size());
      images.push_back({{reinterpret_cast<unsigned char*>(jpeg.pixels.data.get())},
                        {static_cast<size_t>(jpeg.header.width * jpeg.header.channels)}});
    }
    const bool bgr = batch[0].jpeg().options.color_mode == ColorMode::kBgr;
    GRIDSNIP_RETURN_IF_ERROR(
        Check(nvjpegDecodeBatchedInitialize(
                  library_.get(), lane.state.get(), static_cast<int>(batch.size()),
                  /*max_cpu_threads=*/1, bgr ? NVJPEG_OUTPUT_BGRI : NVJPEG_OUTPUT_RGBI),
              "prepare a batch"));
    return Check(nvjpegDecodeBatched(library_.get(), lane.state.get(), files.data(), lengths.data(),
                                     images.data(), lane.stream.get()),
                 "decode a batch");
  }

  const int ordinal_;
  const bool on_hardware_;
  // Without the hardware, nvJPEG does the Huffman decoding on the thread that calls it.
  const int thread_count_ = on_hardware_ ? kHardwareThreads : tbb::info::default_concurrency();
  const Owned<nvjpegHandle_t, nvjpegDestroy> library_;
  absl::Mutex mutex_;
  absl::CondVar waiting_changed_;
  std::deque<File> waiting_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<JpegDecoder>> OpenNvjpegDecoder(int ordinal, JpegBackend backend) {
  if (backend == JpegBackend::kCpu) return nullptr;
  GRIDSNIP_RETURN_IF_ERROR(ToStatus(cudaSetDevice(ordinal), "select the device"));
  nvjpegHandle_t library = nullptr;
  // Interpolated chroma is what libjpeg gives.
  const auto create = [&](nvjpegBackend_t kind) {
    return nvjpegCreateEx(kind, nullptr, nullptr, NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION,
                          &library);
  };
  const bool on_hardware =
      backend == JpegBackend::kAuto && create(NVJPEG_BACKEND_HARDWARE) == NVJPEG_STATUS_SUCCESS;
  if (!on_hardware) GRIDSNIP_RETURN_IF_ERROR(Check(create(NVJPEG_BACKEND_DEFAULT), "start"));
  auto decoder = std::make_shared<NvjpegDecoder>(ordinal, library, on_hardware);
  GRIDSNIP_RETURN_IF_ERROR(decoder->StartThreads());
  return decoder;
}

}  // namespace gridsnip::server

#include "gridsnip/server/operations/staging.h"

#include <algorithm>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/server/memory/buffer_pool.h"
#include "gridsnip/server/operations/located.h"

namespace gridsnip::server {
namespace {

constexpr int64_t kPieceAlignment = 64;
constexpr int64_t kQuickBytes = 256 << 10;

template <typename T>
void WriteAs(const Tensor& tensor, std::byte* to) {
  std::ranges::copy(tensor.Values<T>(), reinterpret_cast<T*>(to));
}

}  // namespace

Input Staging::Add(Tensor tensor) {
  if (tensor.place != nullptr) {
    const Block& block = Located::Of(tensor).block;
    if (tensor.place->storage() == Storage::kShared) other_bytes_ += block.bytes;
    return AddBlock(block);
  }
  const int64_t bytes = tensor.bytes.size();
  return AddPiece(bytes, /*scratch_bytes=*/0, [tensor = std::move(tensor)](std::byte* to) {
    tensor.CopyTo(to);
    return absl::OkStatus();
  });
}

Input Staging::AddAs(ElementType type, Tensor tensor) {
  if (tensor.type == type) return Add(std::move(tensor));
  const int64_t bytes = tensor.bytes.size() / ElementSize(tensor.type) * ElementSize(type);
  const int64_t scratch_bytes = bytes + tensor.bytes.size();
  const auto write = type == ElementType::kFloat64 ? WriteAs<double> : WriteAs<float>;
  return AddPiece(bytes, scratch_bytes, [write, tensor = std::move(tensor)](std::byte* to) {
    write(tensor, to);
    return absl::OkStatus();
  });
}

Input Staging::AddImage(absl::Cord file, const codecs::ImageHeader& header,
                        const ImageOptions& options, std::optional<int64_t> source) {
  Jpeg jpeg{std::move(file), header, options};
  if (decoder_ != nullptr && decoder_->Accepts(jpeg)) {
    other_bytes_ += header.PixelBytes();
    jpegs_.push_back(std::move(jpeg));
    jpeg_uses_.push_back({blocks_.size(), source});
    return AddBlock({});
  }
  has_images_ = true;
  const size_t bytes = header.PixelBytes();
  return AddPiece(bytes, header.scratch_bytes,
                  [file = std::move(jpeg.file), options, bytes, source](std::byte* to) {
                    return InSource(source,
                                    codecs::DecodeImage(*file.TryFlat(), options, {to, bytes}));
                  });
}

Input Staging::AddPiece(int64_t bytes, int64_t scratch_bytes, Writer write) {
  scratch_bytes_ += scratch_bytes;
  const int64_t offset = RoundUp(written_bytes_, kPieceAlignment);
  written_bytes_ = offset + bytes;
  pieces_.push_back({offset, std::move(write)});
  return {0, offset};
}

Input Staging::AddBlock(Block block) {
  blocks_.push_back(std::move(block));
  return {blocks_.size() - 1, 0};
}

bool Staging::IsQuick() const { return !has_images_ && written_bytes_ <= kQuickBytes; }

bool Staging::Overlaps(const Block& other) const {
  const auto start = [](const Block& block) {
    return reinterpret_cast<uintptr_t>(block.data.get());
  };
  return std::ranges::any_of(blocks_, [&](const Block& block) {
    return std::max(start(block), start(other)) <
           std::min(start(block) + block.bytes, start(other) + other.bytes);
  });
}

absl::Status Staging::Allocate(const Device::Description& device) {
  if (!pieces_.empty()) {
    GRIDSNIP_ASSIGN_OR_RETURN(Buffer buffer, device.host_pool->Take(written_bytes_));
    blocks_[0] = Block::Of(std::move(buffer), written_bytes_);
  }
  for (size_t i = 0; i < jpegs_.size(); ++i) {
    const int64_t bytes = jpegs_[i].header.PixelBytes();
    GRIDSNIP_ASSIGN_OR_RETURN(Buffer buffer, device.scratch_pool->Take(bytes));
    blocks_[jpeg_uses_[i].block] = jpegs_[i].pixels =
        Block::Of(std::move(buffer), bytes, device.is_gpu);
  }
  return absl::OkStatus();
}

absl::Status Staging::Write() {
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  std::vector<absl::Status> statuses(pieces.size());
  const auto write = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      statuses[i] = pieces[i].write(blocks_[0].data.get() + pieces[i].offset);
    }
  };
  // One source and its grid are not worth waking a second thread.
  if (IsQuick() || (pieces.size() <= 2 && !has_images_)) {
    write(0, std::ssize(pieces));
  } else {
    cpu::TbbParallelFor(std::ssize(pieces), write);
  }
  for (const absl::Status& status : statuses) GRIDSNIP_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

void Staging::DecodeOnGpu(absl::AnyInvocable<void(absl::Status) &&> done) {
  if (jpegs_.empty()) return std::move(done)(absl::OkStatus());
  decoder_->Decode(std::move(jpegs_), [uses = std::move(jpeg_uses_), done = std::move(done)](
                                          const std::vector<absl::Status>& statuses) mutable {
    absl::Status first;
    for (size_t i = 0; i < uses.size(); ++i) first.Update(InSource(uses[i].source, statuses[i]));
    std::move(done)(std::move(first));
  });
}

absl::Status InSource(std::optional<int64_t> source, const absl::Status& status) {
  if (status.ok() || !source) return status;
  return {status.code(), absl::StrCat("sources[", *source, "]: ", status.message())};
}

}  // namespace gridsnip::server

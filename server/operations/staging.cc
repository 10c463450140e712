#include "gridsnip/server/operations/staging.h"

#include <algorithm>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/cpu/parallel_for.h"
#include "gridsnip/server/memory/buffer_pool.h"

namespace gridsnip::server {
namespace {

constexpr int64_t kPieceAlignment = 64;
constexpr int64_t kQuickBytes = 256 << 10;

template <typename T>
void WriteAs(const Tensor& tensor, std::byte* to) {
  std::ranges::copy(tensor.Values<T>(), reinterpret_cast<T*>(to));
}

}  // namespace

int64_t Staging::Add(Tensor tensor) {
  const int64_t bytes = tensor.bytes.size();
  return AddPiece(bytes, /*scratch_bytes=*/0, [tensor = std::move(tensor)](std::byte* to) {
    tensor.CopyTo(to);
    return absl::OkStatus();
  });
}

int64_t Staging::AddAs(ElementType type, Tensor tensor) {
  if (tensor.type == type) return Add(std::move(tensor));
  const int64_t bytes = tensor.bytes.size() / ElementSize(tensor.type) * ElementSize(type);
  const int64_t scratch_bytes = bytes + tensor.bytes.size();
  const auto write = type == ElementType::kFloat64 ? WriteAs<double> : WriteAs<float>;
  return AddPiece(bytes, scratch_bytes, [write, tensor = std::move(tensor)](std::byte* to) {
    write(tensor, to);
    return absl::OkStatus();
  });
}

int64_t Staging::AddImage(absl::Cord file, const codecs::ImageHeader& header,
                          const ImageOptions& options, int64_t source) {
  has_images_ = true;
  const size_t bytes = header.PixelBytes();
  return AddPiece(
      bytes, header.scratch_bytes, [file = std::move(file), options, bytes, source](std::byte* to) {
        return InSource(source, codecs::DecodeImage(*file.TryFlat(), options, {to, bytes}));
      });
}

int64_t Staging::AddPiece(int64_t bytes, int64_t scratch_bytes, Writer write) {
  scratch_bytes_ += scratch_bytes;
  const int64_t offset = RoundUp(bytes_, kPieceAlignment);
  bytes_ = offset + bytes;
  pieces_.push_back({offset, std::move(write)});
  return offset;
}

bool Staging::IsQuick() const { return !has_images_ && bytes_ <= kQuickBytes; }

absl::Status Staging::WriteTo(std::byte* input) {
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  std::vector<absl::Status> statuses(pieces.size());
  const auto write = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) statuses[i] = pieces[i].write(input + pieces[i].offset);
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

absl::Status InSource(int64_t source, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("sources[", source, "]: ", status.message())};
}

}  // namespace gridsnip::server

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/core/image_options.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/server/engine/device.h"

namespace gridsnip::server {

// Lays out a job's inputs before their memory exists, and later fills that: the one copy on the way
// in. What came in the message shares the first block. A resident or shared tensor is a block as it
// is, and so is each image that the GPU decodes.
class Staging {
 public:
  using Writer = absl::AnyInvocable<absl::Status(std::byte*) const>;

  // Before any image is added. `decoder` may be null.
  void DecodeJpegsWith(JpegDecoder* decoder) { decoder_ = decoder; }

  // Also before planning. `reserve` is what `ReserveToPlan` calls.
  void ReserveWith(std::function<absl::Status(int64_t)> reserve) { reserve_ = std::move(reserve); }
  // For a plan that itself needs much memory, before it allocates that. `bytes` is the total.
  [[nodiscard]] absl::Status ReserveToPlan(int64_t bytes) const { return reserve_(bytes); }

  Input Add(Tensor tensor);
  // `type` is float32 or float64. A tensor that has another is converted, and has no place.
  Input AddAs(ElementType type, Tensor tensor);
  // `file` is flat. `source` numbers it in errors.
  Input AddImage(absl::Cord file, const codecs::ImageHeader& header, const ImageOptions& options,
                 std::optional<int64_t> source);
  // For what is checked or derived as it is written. `write` may allocate `scratch_bytes`.
  Input AddPiece(int64_t bytes, int64_t scratch_bytes, Writer write);

  // These four follow in order. The middle two give INVALID_ARGUMENT for a damaged image or a bad
  // index, and let go of the request's bytes.
  absl::Status Allocate(const Device::Description& device);
  absl::Status Write();
  // `done` may be called at once.
  void DecodeOnGpu(absl::AnyInvocable<void(absl::Status) &&> done);
  std::vector<Block> TakeBlocks() { return std::move(blocks_); }

  // Of all that is not resident.
  [[nodiscard]] int64_t bytes() const { return written_bytes_ + other_bytes_; }
  // What `Write` allocates for itself.
  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }
  // Whether `Write` takes less time than handing it to another thread would be worth.
  [[nodiscard]] bool IsQuick() const;
  // Whether an input that is read in place has bytes in common with `other`.
  [[nodiscard]] bool Overlaps(const Block& other) const;

 private:
  struct Piece {
    int64_t offset;
    Writer write;
  };
  struct JpegUse {
    size_t block;
    std::optional<int64_t> source;
  };

  Input AddBlock(Block block);

  JpegDecoder* decoder_ = nullptr;
  std::function<absl::Status(int64_t)> reserve_;
  std::vector<Block> blocks_ = std::vector<Block>(1);
  std::vector<Piece> pieces_;
  std::vector<Jpeg> jpegs_;
  std::vector<JpegUse> jpeg_uses_;
  int64_t written_bytes_ = 0;
  int64_t other_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
  bool has_images_ = false;
};

// `status`, with the number of the source that it is about, if there is one.
absl::Status InSource(std::optional<int64_t> source, const absl::Status& status);

}  // namespace gridsnip::server

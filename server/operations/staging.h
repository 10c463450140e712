#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "gridsnip/codecs/image.h"
#include "gridsnip/core/image_options.h"
#include "gridsnip/core/tensor.h"

namespace gridsnip::server {

// Lays out a job's input buffer before it exists, and later fills it: the one copy on the way in.
// Each `Add` returns an offset in that buffer.
class Staging {
 public:
  using Writer = absl::AnyInvocable<absl::Status(std::byte*) const>;

  int64_t Add(Tensor tensor);
  // `type` is float32 or float64. A tensor that already has it is not converted.
  int64_t AddAs(ElementType type, Tensor tensor);
  // `file` is flat. `source` numbers it in errors.
  int64_t AddImage(absl::Cord file, const codecs::ImageHeader& header, const ImageOptions& options,
                   int64_t source);
  // For what is checked or derived as it is written. `write` may allocate `scratch_bytes`.
  int64_t AddPiece(int64_t bytes, int64_t scratch_bytes, Writer write);

  // Lets go of all that was added. INVALID_ARGUMENT for a damaged image or a bad index.
  absl::Status WriteTo(std::byte* input);

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  // What `WriteTo` allocates for itself.
  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }
  // Whether `WriteTo` takes less time than handing it to another thread would be worth.
  [[nodiscard]] bool IsQuick() const;

 private:
  struct Piece {
    int64_t offset;
    Writer write;
  };

  std::vector<Piece> pieces_;
  int64_t bytes_ = 0;
  int64_t scratch_bytes_ = 0;
  bool has_images_ = false;
};

// `status`, with the number of the source that it is about.
absl::Status InSource(int64_t source, const absl::Status& status);

}  // namespace gridsnip::server

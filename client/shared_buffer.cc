#include "gridsnip/client/shared_buffer.h"

#include <utility>

#include "gridsnip/client/mapping.h"

namespace gridsnip {

SharedBuffer::SharedBuffer(std::shared_ptr<const client::Mapping> mapping)
    : mapping_(std::move(mapping)) {}

std::byte* SharedBuffer::data() const { return mapping_->memory().data(); }

int64_t SharedBuffer::size() const { return std::ssize(mapping_->memory()); }

absl::StatusOr<Tensor> SharedBuffer::View(ElementType type, Shape shape, int64_t offset) const {
  return mapping_->View(type, std::move(shape), offset);
}

ResultPlace SharedBuffer::Result(int64_t offset, int64_t bytes) const {
  return {Storage::kShared, mapping_->At(offset), bytes};
}

}  // namespace gridsnip

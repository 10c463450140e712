#include "gridsnip/server/memory/buffer_pool.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gridsnip::server {

BufferPool::BufferPool(Allocator allocator, Options options)
    : allocator_(std::move(allocator)), options_(std::move(options)) {}

absl::StatusOr<Buffer> BufferPool::Take(int64_t bytes) {
  bytes = RoundUp(std::max<int64_t>(bytes, 1), kAlignment);
  if (Buffer buffer = TakeFromHole(bytes)) return buffer;

  absl::MutexLock growing(growth_mutex_);
  if (Buffer buffer = TakeFromHole(bytes)) return buffer;
  const int64_t slab_bytes = RoundUp(bytes, options_.slab_bytes);
  if (pooled_bytes() + slab_bytes > options_.kept_bytes) FreeIdleSlabs();
  absl::StatusOr<Memory> memory = allocator_(slab_bytes);
  if (absl::IsResourceExhausted(memory.status())) {
    FreeIdleSlabs();
    if (options_.make_room) options_.make_room();
    memory = allocator_(slab_bytes);
  }
  if (absl::IsResourceExhausted(memory.status()) && pooled_bytes() > 0) {
    return absl::UnavailableError(memory.status().message());
  }
  if (!memory.ok()) return memory.status();

  absl::MutexLock lock(mutex_);
  slabs_.push_back({*std::move(memory), slab_bytes, {{0, slab_bytes}}});
  return Cut(slabs_.back(), 0, bytes);
}

int64_t BufferPool::pooled_bytes() const {
  absl::MutexLock lock(mutex_);
  int64_t total = 0;
  for (const Slab& slab : slabs_) total += slab.bytes;
  return total;
}

Buffer BufferPool::TakeFromHole(int64_t bytes) {
  // A small buffer that is held for long must not pin an outsize slab.
  const int64_t largest_slab = std::max(options_.slab_bytes, 2 * bytes);
  absl::MutexLock lock(mutex_);
  for (Slab& slab : slabs_) {
    if (slab.bytes > largest_slab) continue;
    for (const auto& [offset, length] : slab.holes) {
      if (length >= bytes) return Cut(slab, offset, bytes);
    }
  }
  return nullptr;
}

Buffer BufferPool::Cut(Slab& slab, int64_t offset, int64_t bytes) {
  const int64_t left = slab.holes.extract(offset).mapped() - bytes;
  if (left > 0) slab.holes.emplace(offset + bytes, left);
  return {slab.memory.get() + offset, Return{shared_from_this(), &slab, bytes}};
}

void BufferPool::FreeIdleSlabs() {
  std::list<Slab> idle;  // Destroyed after the lock.
  absl::MutexLock lock(mutex_);
  for (auto next = slabs_.begin(); next != slabs_.end();) {
    const auto slab = next++;
    if (!slab->holes.empty() && slab->holes.begin()->second == slab->bytes) {
      idle.splice(idle.end(), slabs_, slab);
    }
  }
}

void BufferPool::Return::operator()(std::byte* data) const {
  const int64_t offset = data - slab->memory.get();
  int64_t length = bytes;
  absl::MutexLock lock(pool->mutex_);
  auto after = slab->holes.lower_bound(offset);
  if (after != slab->holes.end() && after->first == offset + length) {
    length += after->second;
    after = slab->holes.erase(after);
  }
  if (after != slab->holes.begin()) {
    auto& [before_offset, before_length] = *std::prev(after);
    if (before_offset + before_length == offset) {
      before_length += length;
      return;
    }
  }
  slab->holes.emplace_hint(after, offset, length);
}

}  // namespace gridsnip::server

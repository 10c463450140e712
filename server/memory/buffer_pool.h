#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace gridsnip::server {

constexpr int64_t RoundUp(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

// Cuts buffers out of a few large slabs, so that a steady load never calls the slow allocator of
// pinned or device memory. It never touches the memory itself. Thread-safe. Must be owned by a
// shared_ptr.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
  struct Slab;

 public:
  static constexpr int64_t kAlignment = 256;

  using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;
  // Gives memory aligned to kAlignment, or RESOURCE_EXHAUSTED when there is too little.
  using Allocator = std::function<absl::StatusOr<Memory>(int64_t bytes)>;

  struct Options {
    // Idle slabs are freed rather than let the pool grow past this.
    int64_t kept_bytes = 0;
    int64_t slab_bytes = int64_t{32} << 20;
    // Called when memory runs out, to free what other pools keep idle. May be empty.
    std::function<void()> make_room;
  };

  struct Return {
    std::shared_ptr<BufferPool> pool;
    Slab* slab;
    int64_t bytes;
    void operator()(std::byte* data) const;
  };
  // Goes back to its pool, which it keeps alive, without calling the allocator.
  using Buffer = std::unique_ptr<std::byte, Return>;

  BufferPool(Allocator allocator, Options options);

  // Holds whatever its last user left. When memory runs out the status is UNAVAILABLE if other
  // buffers are in use, and so may come back, else RESOURCE_EXHAUSTED.
  absl::StatusOr<Buffer> Take(int64_t bytes);

  void FreeIdleSlabs();

  // Of all slabs, used or idle.
  [[nodiscard]] int64_t pooled_bytes() const;

 private:
  struct Slab {
    Memory memory;
    int64_t bytes;
    // Offset to length. No two touch.
    absl::btree_map<int64_t, int64_t> holes;
  };

  Buffer TakeFromHole(int64_t bytes);
  Buffer Cut(Slab& slab, int64_t offset, int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Allocator allocator_;
  const Options options_;
  // Held around the allocator, so that `mutex_` is not.
  absl::Mutex growth_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  std::list<Slab> slabs_ ABSL_GUARDED_BY(mutex_);
};

using Buffer = BufferPool::Buffer;

}  // namespace gridsnip::server

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "gridsnip/core/element_type.h"
#include "gridsnip/server/memory/block.h"

namespace gridsnip::server {

struct Stored {
  Block block;
  ElementType type = ElementType::kUint8;
  // Set for a rulebook that the server built: each value is -1, or an index below this.
  std::optional<int64_t> rulebook_inputs;
};

// Memory that outlives a call, under names that cannot be guessed. Thread-safe. It is handed the
// time, so that its tests never sleep.
class Store {
 public:
  static constexpr size_t kNameBytes = 16;

  // What has gone unused for `lifetime` has expired.
  explicit Store(absl::Duration lifetime) : lifetime_(lifetime) {}

  // The name under which it is kept.
  std::string Add(Stored stored, absl::Time now);
  // Counts as a use.
  std::optional<Stored> Find(std::string_view name, absl::Time now);
  void Remove(std::string_view name);
  void RemoveExpired(absl::Time now);

  [[nodiscard]] int64_t size() const;

 private:
  struct Entry {
    Stored stored;
    absl::Time expiry;
  };
  using Entries = absl::flat_hash_map<std::string, Entry>;

  const absl::Duration lifetime_;
  mutable absl::Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gridsnip::server

#include "gridsnip/server/store/store.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "absl/log/check.h"

namespace gridsnip::server {

std::string Store::Add(Stored stored, absl::Time now) {
  std::string name(kNameBytes, '\0');
  PCHECK(getentropy(name.data(), name.size()) == 0);
  absl::MutexLock lock(mutex_);
  entries_.emplace(name, Entry{std::move(stored), now + lifetime_});
  return name;
}

std::optional<Stored> Store::Find(std::string_view name, absl::Time now) {
  absl::MutexLock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.expiry <= now) return std::nullopt;
  found->second.expiry = now + lifetime_;
  return found->second.stored;
}

void Store::Remove(std::string_view name) {
  Entries::node_type removed;  // Freeing can be slow, so it happens after the lock.
  absl::MutexLock lock(mutex_);
  removed = entries_.extract(name);
}

void Store::RemoveExpired(absl::Time now) {
  std::vector<Stored> removed;
  absl::MutexLock lock(mutex_);
  absl::erase_if(entries_, [&](auto& named) {
    if (named.second.expiry > now) return false;
    removed.push_back(std::move(named.second.stored));
    return true;
  });
}

int64_t Store::size() const {
  absl::MutexLock lock(mutex_);
  return std::ssize(entries_);
}

}  // namespace gridsnip::server

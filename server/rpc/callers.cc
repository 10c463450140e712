#include "gridsnip/server/rpc/callers.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace gridsnip::server {

// A share of memory leaves room for its owner's open streams beside a call of any size.
Caller::Caller(const Commons& commons)
    : memory(commons.memory, commons.memory->capacity() / 2, commons.memory->capacity() / 8 * 3),
      turns(commons.turns, std::max<int64_t>(commons.turns->capacity() - 1, 1), 1),
      seats(commons.seats, commons.seats->capacity() / 2, 1),
      steps(std::make_shared<Budget>(2 * commons.workers)) {}

std::shared_ptr<Caller> Callers::Find(const std::string& peer) {
  Shard& shard = shards_[std::hash<std::string>()(peer) % shards_.size()];
  absl::MutexLock lock(shard.mutex);
  std::shared_ptr<Caller>& caller = shard.callers[peer];
  if (caller == nullptr) caller = std::make_shared<Caller>(commons_);
  return caller;
}

void Callers::RemoveIdle() {
  for (Shard& shard : shards_) {
    absl::MutexLock lock(shard.mutex);
    absl::erase_if(shard.callers, [](const auto& named) {
      // A reply can hold memory after its call has ended.
      return named.second.use_count() == 1 && named.second->memory.charged() == 0;
    });
  }
}

}  // namespace gridsnip::server

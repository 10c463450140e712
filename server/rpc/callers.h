// Keeps one connection from taking what the others need.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/base/optimization.h"
#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "gridsnip/server/batching/batch_queue.h"
#include "gridsnip/server/memory/allowance.h"

namespace gridsnip::server {

// What all connections draw on.
struct Commons {
  std::shared_ptr<Budget> memory;
  // For callers who declare no size. A turn covers one message, until `memory` does.
  std::shared_ptr<Budget> turns;
  // For the calls that wait for a turn, each of which may have sent a window of bytes.
  std::shared_ptr<Budget> seats;
  int64_t workers = 0;
};

// One connection's share of each.
struct Caller {
  explicit Caller(const Commons& commons);

  Allowance memory;
  Allowance turns;
  Allowance seats;
  // Steps that it may have in the workers' queue.
  const std::shared_ptr<Budget> steps;
  Flow flow;
};

// Thread-safe.
class Callers {
 public:
  explicit Callers(Commons commons) : commons_(std::move(commons)) {}

  // `peer` is gRPC's name for the other end of a connection.
  std::shared_ptr<Caller> Find(const std::string& peer);
  void RemoveIdle();

 private:
  struct alignas(ABSL_CACHELINE_SIZE) Shard {
    absl::Mutex mutex;
    absl::flat_hash_map<std::string, std::shared_ptr<Caller>> callers ABSL_GUARDED_BY(mutex);
  };

  const Commons commons_;
  // So many that two connections seldom want one lock.
  std::array<Shard, 128> shards_;
};

}  // namespace gridsnip::server

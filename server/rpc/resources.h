#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#include "gridsnip/server/engine/engine.h"
#include "gridsnip/server/memory/budget.h"
#include "gridsnip/server/metrics/request_metrics.h"
#include "gridsnip/server/options.h"
#include "gridsnip/server/rpc/callers.h"
#include "gridsnip/server/rpc/methods.h"
#include "gridsnip/server/store/store.h"
#include "grpc/event_engine/event_engine.h"
#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/info.h"
#include "oneapi/tbb/task_arena.h"

namespace gridsnip::server {

// What all calls share.
struct Resources {
  static constexpr int64_t kFewestSeats = 64;
  static constexpr auto kNever = std::chrono::system_clock::time_point::max();

  [[nodiscard]] bool IsStopping() const { return stops_at.load() != kNever; }

  const ServerOptions options;
  Engine engine;

  const std::shared_ptr<Budget> memory = std::make_shared<Budget>(options.limits.memory_bytes);
  Callers callers{{.memory = memory,
                   .turns = std::make_shared<Budget>(options.unsized_reads),
                   .seats = std::make_shared<Budget>(std::max(
                       kFewestSeats, options.limits.memory_bytes / 8 / options.window_bytes)),
                   .workers = tbb::info::default_concurrency()}};

  const std::shared_ptr<Budget> resident_memory =
      std::make_shared<Budget>(options.limits.resident_bytes);
  Store resident{absl::Seconds(options.limits.resident_seconds)};
  const std::shared_ptr<Budget> shared_memory =
      std::make_shared<Budget>(options.limits.shared_bytes);
  Store shared{absl::InfiniteDuration()};

  // TBB leaves a core to the thread that hands out work, but here that thread does not join in.
  tbb::global_control worker_count{tbb::global_control::max_allowed_parallelism,
                                   static_cast<size_t>(tbb::info::default_concurrency()) + 1};
  // For planning, decoding and staging that would hold up gRPC's threads. By default an idle
  // worker would spin for a millisecond, on a core that gRPC needs.
  tbb::task_arena workers{tbb::info::default_concurrency(), /*reserved_slots=*/0,
                          tbb::task_arena::priority::normal, tbb::task_arena::leave_policy::fast};

  const std::shared_ptr<grpc_event_engine::experimental::EventEngine> grpc_threads =
      grpc_event_engine::experimental::GetDefaultEventEngine();

  RequestMetrics metrics{MethodNames()};
  // When the calls that are left will be cancelled.
  std::atomic<std::chrono::system_clock::time_point> stops_at = kNever;
  std::atomic<int64_t> requests = 0;
  std::atomic<int64_t> refusals = 0;
  std::atomic<int64_t> abandoned = 0;
};

}  // namespace gridsnip::server

#include "gridsnip/server/rpc/caretaker.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gridsnip/server/memory/host.h"
#ifdef GRIDSNIP_HAS_TCMALLOC
#include "gperftools/malloc_extension_c.h"
#endif

namespace gridsnip::server {
namespace {

constexpr absl::Duration kRound = absl::Seconds(1);
constexpr int kSecondsBetweenReports = 10;

}  // namespace

Caretaker::Caretaker(Resources& resources, Certificates* certificates)
    : resources_(resources),
      certificates_(certificates),
      idle_bytes_(ProcessResidentBytes()),
      thread_([this] { Work(); }) {}

void Caretaker::Work() {
  while (!stopping_.WaitForNotificationWithTimeout(kRound)) {
    resources_.resident.RemoveExpired(absl::Now());
    resources_.callers.RemoveIdle();
    TrimMemory();
    if (certificates_ != nullptr) certificates_->Reload();
    WatchDevice();
    ReportRefusals();
  }
}

// The heap and the pool each keep the most that they have needed, which may have been at different
// times.
void Caretaker::TrimMemory() {
  const Device::Description& device = resources_.engine.device().description();
  const int64_t allowed = idle_bytes_ + resources_.memory->capacity() +
                          resources_.shared_memory->in_use() +
                          (device.is_gpu ? 0 : resources_.resident_memory->in_use());
  if (ProcessResidentBytes() <= allowed) return;
  device.host_pool->FreeIdleSlabs();
  if (!device.is_gpu) device.resident_pool->FreeIdleSlabs();
#ifdef GRIDSNIP_HAS_TCMALLOC
  MallocExtension_ReleaseFreeMemory();
#endif
}

void Caretaker::WatchDevice() {
  Engine& engine = resources_.engine;
  const Engine::Counters now = engine.counters();
  const bool has_launched = std::exchange(launches_seen_, now.launches) != now.launches;
  stalled_for_ = has_launched || now.running == 0 ? absl::ZeroDuration() : stalled_for_ + kRound;
  const int64_t limit = resources_.options.stall_seconds;
  if (stalled_for_ > absl::Seconds(limit)) {
    engine.GiveUp(absl::InternalError(
        absl::StrCat("it has finished no launch for ", limit, " s (--stall-seconds)")));
  } else if (!has_launched && now.running == 0) {
    // Otherwise the next caller would be the first to find out.
    engine.CheckDevice();
  }
}

void Caretaker::ReportRefusals() {
  const int64_t refusals = resources_.refusals;
  if (refusals == refusals_reported_) return;
  LOG_EVERY_N_SEC(WARNING, kSecondsBetweenReports)
      << "refused " << refusals - std::exchange(refusals_reported_, refusals)
      << " more requests as UNAVAILABLE; " << resources_.memory->in_use() << " of "
      << resources_.memory->capacity() << " bytes are in use (--memory-bytes)";
}

}  // namespace gridsnip::server

#pragma once

#include <cstdint>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "gridsnip/server/rpc/certificates.h"
#include "gridsnip/server/rpc/resources.h"

namespace gridsnip::server {

// Does on a thread of its own what no call would: it frees what has expired or lies idle, reloads
// certificates, watches the device and reports overload.
class Caretaker {
 public:
  // Both outlive it. `certificates` may be null.
  Caretaker(Resources& resources, Certificates* certificates);
  ~Caretaker() { stopping_.Notify(); }

 private:
  void Work();
  void TrimMemory();
  void WatchDevice();
  void ReportRefusals();

  Resources& resources_;
  Certificates* const certificates_;
  const int64_t idle_bytes_;
  int64_t launches_seen_ = 0;
  int64_t refusals_reported_ = 0;
  // Counted in rounds, so that a process that was suspended does not blame its device.
  absl::Duration stalled_for_;
  absl::Notification stopping_;
  std::jthread thread_;
};

}  // namespace gridsnip::server

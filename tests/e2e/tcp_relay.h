#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/time/time.h"

namespace gridsnip::testing {

// Carries one connection at a time from a loopback port of its own to another, and breaks it on
// request as a network would: in mid-message, with a reset and no goodbye.
class TcpRelay {
 public:
  // It rests for `pause` after each 64 KiB or less.
  explicit TcpRelay(const std::string& server_address, absl::Duration pause = {});
  TcpRelay(const TcpRelay&) = delete;
  TcpRelay& operator=(const TcpRelay&) = delete;
  ~TcpRelay();

  // Cuts once, when that many more bytes have passed in both directions together.
  void CutAfter(int64_t bytes) { bytes_left_ = bytes; }

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] int cuts() const { return cuts_; }

 private:
  void Serve();
  void Pump(int from, int to);

  const uint16_t server_port_;
  const absl::Duration pause_;
  const int listener_;
  std::string address_;
  std::atomic<int64_t> bytes_left_ = INT64_MAX;
  std::atomic<int> cuts_ = 0;
  std::thread thread_;
};

}  // namespace gridsnip::testing

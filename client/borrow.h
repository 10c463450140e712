// Sending a caller's own memory without copying it. gRPC may still read a request's bytes after the
// call has ended, as when a deadline passes, so a plain pointer would not be safe.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/synchronization/notification.h"

namespace gridsnip {

// The bytes at `data`, which `owner` (a cv::Mat, a shared_ptr) keeps alive. It is destroyed, on any
// thread, when the last reader is done. The bytes must not change until then.
template <typename Owner>
absl::Cord ShareBytes(const void* data, size_t size, Owner owner) {
  return absl::MakeCordFromExternal(std::string_view(static_cast<const char*>(data), size),
                                    [kept = std::move(owner)] {});
}

// Lends memory that has no such owner. The destructor waits until nothing refers to the bytes, so
// declare the loan before the request that uses it.
class Loan {
 public:
  Loan(const void* data, size_t size)
      : bytes_(absl::MakeCordFromExternal(std::string_view(static_cast<const char*>(data), size),
                                          [this] { returned_.Notify(); })) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    bytes_.Clear();
    returned_.WaitForNotification();
  }

  [[nodiscard]] const absl::Cord& bytes() const& { return bytes_; }
  // A temporary loan would wait for ever.
  void bytes() const&& = delete;

 private:
  absl::Notification returned_;
  absl::Cord bytes_;
};

}  // namespace gridsnip

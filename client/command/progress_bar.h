#pragma once

#include <cstdint>
#include <string_view>

#include "absl/time/clock.h"

namespace gridsnip::command {

// The last line of standard error, if that is a terminal. Not thread-safe.
class ProgressBar {
 public:
  explicit ProgressBar(int64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Erases the bar.
  ~ProgressBar();

  void Advance();
  // Prints "gridsnip: <message>" above the bar, on a terminal or not.
  void Say(std::string_view message) const;

 private:
  void Draw() const;
  void Erase() const;

  const bool visible_;
  const int64_t total_;
  const absl::Time start_ = absl::Now();
  int64_t done_ = 0;
};

}  // namespace gridsnip::command

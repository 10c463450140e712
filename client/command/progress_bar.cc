#include "gridsnip/client/command/progress_bar.h"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "absl/strings/str_format.h"

namespace gridsnip::command {

ProgressBar::ProgressBar(int64_t total) : visible_(isatty(STDERR_FILENO) == 1), total_(total) {
  Draw();
}

ProgressBar::~ProgressBar() { Erase(); }

void ProgressBar::Advance() {
  ++done_;
  Draw();
}

void ProgressBar::Say(std::string_view message) const {
  Erase();
  absl::FPrintF(stderr, "gridsnip: %s\n", message);
  Draw();
}

void ProgressBar::Draw() const {
  if (!visible_) return;
  constexpr int kWidth = 30;
  std::string line = absl::StrFormat("[%-*s] %d/%d", kWidth,
                                     std::string(kWidth * done_ / total_, '#'), done_, total_);
  if (done_ > 0 && done_ < total_) {
    const absl::Duration left = (absl::Now() - start_) * (total_ - done_) / done_;
    absl::StrAppendFormat(&line, ", %v left", absl::Ceil(left, absl::Seconds(1)));
  }
  absl::FPrintF(stderr, "\r%s\x1B[K", line);
}

void ProgressBar::Erase() const {
  if (visible_) absl::FPrintF(stderr, "\r\x1B[K");
}

}  // namespace gridsnip::command

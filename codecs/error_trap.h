#pragma once

#include <csetjmp>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::codecs {

// Turns the errors of libjpeg and libpng, whose handlers must not return, into a status.
class ErrorTrap {
 public:
  // `context` starts every message, and outlives the trap.
  explicit ErrorTrap(std::string_view context) : context_(context) {}

  // Fail jumps out of `calls`, so nothing with a destructor may live in there.
  absl::Status Run(absl::FunctionRef<void()> calls) {
    if (setjmp(return_point_) != 0) return Invalid(context_, ": ", cause_);
    calls();
    return absl::OkStatus();
  }

  [[noreturn]] void Fail(const char* cause) {
    cause_ = cause;
    std::longjmp(return_point_, 1);
  }

 private:
  std::string_view context_;
  std::string cause_;
  std::jmp_buf return_point_;
};

}  // namespace gridsnip::codecs

// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::testing {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a failure with this code whose message contains `words`.
inline auto FailsWith(absl::StatusCode code, const std::string& words) {
  using ::testing::ResultOf;
  return ResultOf(
      [](const auto& result) { return StatusOf(result); },
      ::testing::AllOf(::testing::Property(&absl::Status::code, code),
                       ResultOf([](const absl::Status& status) { return status.ToString(); },
                                ::testing::HasSubstr(words))));
}

inline auto IsInvalid(const std::string& words) {
  return FailsWith(absl::StatusCode::kInvalidArgument, words);
}

inline auto IsPastLimit(const std::string& words) {
  return FailsWith(absl::StatusCode::kResourceExhausted, words);
}

}  // namespace gridsnip::testing

#define ASSERT_OK(result) ASSERT_EQ(::gridsnip::testing::StatusOf(result), absl::OkStatus())
#define EXPECT_OK(result) EXPECT_EQ(::gridsnip::testing::StatusOf(result), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN(target, expression)        \
  auto GRIDSNIP_JOIN(result_, __LINE__) = (expression); \
  ASSERT_OK(GRIDSNIP_JOIN(result_, __LINE__));          \
  target = *std::move(GRIDSNIP_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

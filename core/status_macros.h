#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

#define GRIDSNIP_RETURN_IF_ERROR(expression)                  \
  do {                                                        \
    if (absl::Status failure = (expression); !failure.ok()) { \
      return failure;                                         \
    }                                                         \
  } while (false)

#define GRIDSNIP_ASSIGN_OR_RETURN(target, expression) \
  GRIDSNIP_ASSIGN_OR_RETURN_IN(GRIDSNIP_JOIN(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GRIDSNIP_ASSIGN_OR_RETURN_IN(result, target, expression) \
  auto result = (expression);                                    \
  if (!result.ok()) return std::move(result).status();           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define GRIDSNIP_JOIN(a, b) GRIDSNIP_JOIN_EXPANDED(a, b)
#define GRIDSNIP_JOIN_EXPANDED(a, b) a##b

namespace gridsnip {

// INVALID_ARGUMENT, with the parts joined into its message.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// RESOURCE_EXHAUSTED, for a request past a stated limit.
template <typename... Parts>
absl::Status PastLimit(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

}  // namespace gridsnip

// The spelling of enumerators in messages, flags and operator arguments.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip {

// An enumeration takes part by having an overload of `EnumNames`, which lists them in order.
template <typename Enum>
constexpr std::string_view Name(Enum value) {
  return EnumNames(value)[static_cast<size_t>(value)];
}

// The enumerator spelled `name`. `what` names the argument in the error.
template <typename Enum>
absl::StatusOr<Enum> ParseName(std::string_view what, std::string_view name) {
  constexpr auto kNames = EnumNames(Enum{});
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Enum>(i);
  }
  return Invalid(what, " is \"", absl::CHexEscape(name), "\"; expected one of ",
                 absl::StrJoin(kNames, ", "));
}

}  // namespace gridsnip

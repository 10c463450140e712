// The kinds of flag that the subcommands share.
#pragma once

#include <functional>
#include <string>

#include "CLI/CLI.hpp"
#include "gridsnip/core/names.h"

namespace gridsnip::command {

using Text = const std::string&;

template <typename Value>
CLI::Option* Add(CLI::App& app, Text flag, Text value_name, Text help, Value& target) {
  return app.add_option(flag, target, help)->option_text(value_name);
}

// `parse` throws CLI::ValidationError. Flags are parsed in the order in which they were added.
template <typename Value = std::string>
CLI::Option* AddParsed(CLI::App& app, Text flag, Text value_name, Text help,
                       const std::type_identity_t<std::function<void(const Value&)>>& parse) {
  return app.add_option_function<Value>(flag, parse, help)->option_text(value_name);
}

// A flag whose value is the name of an enumerator.
template <typename Enum, typename Target>
void AddChoice(CLI::App& app, Text flag, Target& target, Text help) {
  const auto parse = [flag, &target](Text name) {
    const absl::StatusOr<Enum> value = ParseName<Enum>(flag, name);
    if (!value.ok()) {
      throw CLI::ValidationError(flag, "expected one of " + absl::StrJoin(EnumNames(Enum{}), ", "));
    }
    target = *value;
  };
  AddParsed(app, flag, "NAME", help, parse);
}

// A flag whose values are joined by commas, so that it never swallows a source's name.
template <typename Values>
CLI::Option* AddList(CLI::App& app, Text flag, Values& target, Text help) {
  return Add(app, flag, "V,...", help, target)->delimiter(',')->allow_extra_args(false);
}

inline void AddFirstColumn(CLI::App& app, Text what, size_t& target) {
  app.add_option("--first-column", target,
                 "Where " + what + " starts in its line, from 1; other columns are ignored")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->type_name("N");
}

}  // namespace gridsnip::command

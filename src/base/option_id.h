#pragma once

#include <format>
#include <set>
#include <string>
#include <string_view>

// A message names an option by its id, and the front end decides how that is spelled. In the
// pattern of text() or input_error(), write @data. Where the option varies, pass an OptionId as an
// argument. Only patterns are searched for ids, so a file's or a node's name is never taken for
// one. tools/check_layers.py checks each id against the table of options.

namespace onnxtune::inline base {

/// The words of an option's long flag, such as "min-agreement".
struct OptionId {
  constexpr explicit OptionId(std::string_view words) : id(words) {}

  std::string_view id;
};

/// "-o" for "output". Most options have none, and give "".
std::string short_flag(OptionId option);
std::string long_flag(OptionId option);

/// As the front end spells it. By default that is the short flag, if there is one.
std::string to_string(OptionId option);

/// The pattern with each @id spelled. @@id is the same, but never gives a short flag.
std::string with_options_spelled(std::string_view pattern);
std::set<std::string> options_in(std::string_view pattern);

}  // namespace onnxtune::inline base

template <>
struct std::formatter<onnxtune::OptionId> : std::formatter<std::string_view> {
  auto format(onnxtune::OptionId option, auto& context) const {
    return std::formatter<std::string_view>::format(onnxtune::to_string(option), context);
  }
};

#pragma once

#include <set>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/option_id.h"
#include "base/text.h"
#include "onnxtune/error.h"

template <>
struct std::formatter<onnxtune::InputError> : std::formatter<std::string_view> {
  auto format(const onnxtune::InputError& error, auto& context) const {
    return std::formatter<std::string_view>::format(error.what(), context);
  }
};

namespace onnxtune::inline base {

/// The engine gave no answer at all, so another form of the model would fare no better.
class EngineDown : public EngineError {
 public:
  using EngineError::EngineError;
};

/// Adds the options that an argument of a message names.
template <typename Argument>
void add_named_options(std::set<std::string>& ids, const Argument& argument) {
  if constexpr (std::is_same_v<Argument, OptionId>) ids.emplace(argument.id);
  if constexpr (std::is_same_v<Argument, InputError>) ids.insert_range(argument.options());
}

/// To add to another InputError, pass that error and not its what(), so that its options are kept.
template <typename... Args>
InputError input_error(std::format_string<const Args&...> pattern, const Args&... args) {
  std::set<std::string> options = options_in(pattern.get());
  (add_named_options(options, args), ...);
  return InputError(one_line(text(pattern, args...)), std::move(options));
}

template <typename... Args>
EngineError engine_error(std::format_string<const Args&...> pattern, const Args&... args) {
  return EngineError(one_line(text(pattern, args...)));
}

/// Calls `work`, and puts `subject` (a file or an OptionId) in front of any error that it throws.
template <typename Subject, typename Work>
auto about(const Subject& subject, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw input_error("{}: {}", subject, error);
  } catch (const EngineError& error) {
    throw engine_error("{}: {}", subject, error.what());
  }
}

/// For conditions that only a bug of ours can break. Active in every build.
inline void ensure(bool condition, const char* expectation,
                   std::source_location where = std::source_location::current()) {
  if (!condition) [[unlikely]] {
    throw std::logic_error(text("expected {} in {}", expectation, where.function_name()));
  }
}

}  // namespace onnxtune::inline base

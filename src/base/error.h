#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

#include "base/text.h"
#include "onnxtune/error.h"

namespace onnxtune {

/// The engine gave no answer at all, so another form of the model would fare no better.
class EngineDown : public EngineError {
 public:
  using EngineError::EngineError;
};

template <typename... Args>
InputError input_error(std::format_string<const Args&...> pattern, const Args&... args) {
  return InputError(one_line(text(pattern, args...)));
}

template <typename... Args>
EngineError engine_error(std::format_string<const Args&...> pattern, const Args&... args) {
  return EngineError(one_line(text(pattern, args...)));
}

/// Calls `work`, and puts `subject` (a file, usually) in front of any error that it throws.
template <typename Work>
auto about(std::string_view subject, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw input_error("{}: {}", subject, error.what());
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

}  // namespace onnxtune

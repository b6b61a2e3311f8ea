#pragma once

#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#pragma GCC visibility push(default)
namespace onnxtune {

/// The message is one line: the file, the cause and, where there is one, what to do.
/// Any other exception that leaves the library is std::bad_alloc, one from the caller's own
/// callback, or a bug in onnxtune.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file or an option cannot be used.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message, std::set<std::string> options = {})
      : Error(message), options_(std::move(options)) {}

  /// The ids of the options that the message names, such as "data" or "min-agreement".
  const std::set<std::string>& options() const { return options_; }

 private:
  std::set<std::string> options_;
};

/// The inference engine could not load or run a model.
class EngineError : public Error {
 public:
  using Error::Error;
};

/// Errors, warnings and results name options as flags: "give --data". A front end that is no
/// command line can turn each id into its own spelling, such as "data=". This holds for the whole
/// process, so set it before any work. Null brings the flags back.
using OptionSpelling = std::string (*)(std::string_view id);
void set_option_spelling(OptionSpelling spelling);

}  // namespace onnxtune
#pragma GCC visibility pop

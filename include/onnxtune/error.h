#pragma once

#include <stdexcept>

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
  using Error::Error;
};

/// The inference engine could not load or run a model.
class EngineError : public Error {
 public:
  using Error::Error;
};

}  // namespace onnxtune

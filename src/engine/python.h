#pragma once

#include <string>

#include "base/files.h"

namespace onnxtune::engine {

struct PythonRequest {
  std::string user;    ///< Who needs it, for the error: "openvino".
  std::string chosen;  ///< A path or a program's name that the user gave; or empty.
  /// A folder beside the program's `bin`, such as "converters/tensorflow"; or empty.
  std::string environment;
};

/// The first of: `chosen`, $ONNXTUNE_PYTHON, that of `environment`, the default one, and python3.
/// Throws EngineError if that is no program.
fs::path find_python(const PythonRequest& request);

/// Writes the files of adapters/ into a folder inside `scratch`, and returns that folder.
fs::path write_adapters(const fs::path& scratch);

}  // namespace onnxtune::engine

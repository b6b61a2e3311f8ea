#pragma once

#include <string>

#include "base/files.h"

namespace onnxtune::engine {

struct PythonRequest {
  std::string user;    ///< Who needs it, for the error: "openvino".
  std::string chosen;  ///< A path or a program's name that the user gave; or empty.
  /// A folder such as "converters/tensorflow"; or empty.
  std::string environment;
};

/// The first of: `chosen`, that of `environment` in the cache, $ONNXTUNE_PYTHON, that of
/// `environment` beside the program's `bin`, the default one, and python3. Throws EngineError if
/// that is no program.
fs::path find_python(const PythonRequest& request);

/// Writes the files of adapters/ into a folder inside `scratch`, and returns that folder.
fs::path write_adapters(const fs::path& scratch);

}  // namespace onnxtune::engine

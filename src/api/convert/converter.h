#pragma once

#include "api/convert/source.h"
#include "base/value_info.h"
#include "data/free_axes.h"

// Runs the adapter of one converter, in a child process. See adapters/converter.py.

namespace onnxtune::api {

using Shapes = decltype(ConvertOptions::shapes);

/// One way to run one graph of a module.
struct ModuleCheck {
  std::string graph;
  std::string title;
  Signature signature;  ///< Its axes are free where the module's are.
};

/// What a converter says of its source and its result.
struct ConverterNotes {
  std::string converter;  ///< With its version.
  /// The result's, in the order of the source's; empty where the names pair them.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  data::SizeHints sizes;
  int64_t vocabulary = 0;
  std::vector<ModuleCheck> checks;
};

/// Leaves only the names of the files in a temporary folder.
std::string without_folder(std::string message, const fs::path& folder);

/// It also has the engines for what the converter reads and writes. Throws EngineError.
fs::path python_for(Converter converter);

/// Writes model.onnx, model.tflite or the graphs of a generator into `folder`. Only a converter
/// from a framework to LiteRT heeds `shapes`. Throws InputError for a source that it refuses, and
/// EngineError if it is missing or fails.
ConverterNotes run_converter(Converter converter, const Source& source, const Shapes& shapes,
                             const fs::path& folder, exec::Context& context);

}  // namespace onnxtune::api

#pragma once

#include <string_view>
#include <vector>

#include "base/files.h"
#include "graph/graph.h"

namespace onnxtune {

struct ModelFile {
  Model model;
  std::vector<fs::path> paths;  ///< The model's file first, then those of its external weights.
  size_t bytes = 0;             ///< Of all of them.
  std::string hash;             ///< Likewise.
};

/// Throws InputError, naming the file and what is wrong with it.
ModelFile load_model(const fs::path& path);

/// Reads a model in ONNX's text syntax.
Model parse_model_text(const std::string& source);

}  // namespace onnxtune

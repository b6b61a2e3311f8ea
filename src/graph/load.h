#pragma once

#include <string_view>
#include <vector>

#include "base/files.h"
#include "graph/graph.h"

namespace onnxtune::graph {

struct ModelFile {
  Model model;
  std::vector<fs::path> paths;  ///< The model's file first, then those of its external weights.
  size_t bytes = 0;             ///< Of all of them.
  std::string hash;             ///< Likewise.
};

/// Whether the name ends in .onnxtxt or .onnxtext, so that the file is read as ONNX's text syntax.
bool is_text_model(const fs::path& path);

bool looks_like_tflite(std::string_view contents);

/// Throws InputError, naming the file and what is wrong with it.
/// `provide` is called with the relative path of each weights file before that is opened.
ModelFile load_model(const fs::path& path,
                     const std::function<void(const fs::path&)>& provide = {});

/// Reads a model in ONNX's text syntax.
Model parse_model_text(const std::string& source);

}  // namespace onnxtune::graph

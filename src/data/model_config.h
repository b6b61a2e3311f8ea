#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "onnxtune/options.h"

namespace onnxtune::data {

/// What the files beside a model say of its outputs.
struct ModelConfig {
  std::vector<std::string> class_names;  ///< `id2label`.
  std::string architecture;              ///< Such as "BertForTokenClassification".
  bool multi_label = false;
  std::optional<Pooling> pooling;  ///< From sentence-transformers' 1_Pooling/config.json.
  fs::path path;
};

/// From a transformers config.json; all is empty for an empty path. Throws InputError.
ModelConfig read_model_config(const fs::path& path);

/// Any of a model's configs, as Python writes them. Throws InputError.
Json read_config_object(const fs::path& path);

/// `name` beside another file of the model, or above its onnx/ folder; empty if it is not there.
fs::path model_file_near(const fs::path& file, const fs::path& name);

}  // namespace onnxtune::data

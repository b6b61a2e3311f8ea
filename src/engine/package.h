#pragma once

#include <optional>

#include "graph/load.h"

namespace onnxtune::engine {

enum class ModelKind : std::uint8_t {
  kOnnx,
  kTflite,
  kTorch,
  kCompiled,
  kMlir,
  kKeras,
  kSavedModel
};

/// The name in the worker protocol: "onnx", "tflite", "saved_model" and so on.
std::string_view to_string(ModelKind kind);
std::optional<ModelKind> model_kind_named(std::string_view name);
/// "a LiteRT model".
std::string_view describe(ModelKind kind);

/// The engine for that kind when the user names none.
std::string_view usual_engine(ModelKind kind);

/// Of a file or a folder, by its contents, or else by its name. What is no other kind counts as
/// ONNX, as does a path where nothing is.
ModelKind kind_at(const fs::path& path);

/// The files of a model that is not ONNX, its own first. Only a SavedModel has several.
std::vector<fs::path> files_at(const fs::path& path);

struct PackedFile {
  std::string name;  ///< Relative to the model's folder.
  Bytes contents;
};

/// A model as files in memory, which can be sent to another process or machine.
struct Package {
  ModelKind kind = ModelKind::kOnnx;
  std::vector<PackedFile> files;       ///< The model first, then its external weights.
  std::optional<Signature> signature;  ///< Nothing if only an engine can read it from the model.
};

/// The inputs that must be fed, and the outputs.
Signature signature_of(const graph::Model& model);

Package package_of(const graph::Model& model);
/// The model at a path, of any kind. Throws InputError, naming the file, if it cannot be read.
Package package_at(const fs::path& path);
/// The files as they are, unless they are text.
Package package_of(const graph::ModelFile& file);

/// Of the files' contents and the signature, so it differs wherever the results may.
std::string hash_of(const Package& package);

/// Writes the files into `folder`, and returns the model's path. Throws InputError for a name that
/// leads out of it.
fs::path unpack(const Package& package, const fs::path& folder);

}  // namespace onnxtune::engine

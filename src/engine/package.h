#pragma once

#include <optional>

#include "graph/load.h"

namespace onnxtune::engine {

enum class ModelKind : std::uint8_t { kOnnx, kTflite, kTorch, kCompiled };

/// The name in the worker protocol: "onnx", "tflite", "pt2" or "compiled".
std::string_view to_string(ModelKind kind);
std::optional<ModelKind> model_kind_named(std::string_view name);
/// "a LiteRT model".
std::string_view describe(ModelKind kind);

/// The engine for that kind when the user names none.
std::string_view usual_engine(ModelKind kind);

/// By its contents. What is no other kind counts as ONNX.
ModelKind kind_of_model(std::string_view contents);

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
/// One file that only an engine can read.
Package package_of(ModelKind kind, Bytes file);
/// The files as they are, unless they are text.
Package package_of(const graph::ModelFile& file);

/// Writes the files into `folder`, and returns the model's path. Throws InputError for a name that
/// leads out of it.
fs::path unpack(const Package& package, const fs::path& folder);

}  // namespace onnxtune::engine

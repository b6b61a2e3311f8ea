#pragma once

#include "engine/engine.h"

// A compiled model on disk: one line of JSON, then the engine's own bytes. See docs/files.md.

namespace onnxtune::engine {

struct CompiledModel {
  std::string spec;  ///< Of an engine that loads it; empty if that cannot be stored.
  EngineTraits engine;
  std::string model_name;
  std::string model_hash;
  Signature signature;
  Bytes contents;

  Package package() const {
    return {ModelKind::kCompiled, {{"model.compiled", contents}}, signature};
  }
};

/// A `model_hash`: of the model's file, and of the interface that it was compiled with.
std::string compiled_model_hash(const std::string& file_hash, const Signature& signature);

std::string compiled_file_contents(const CompiledModel& model);

/// Throws InputError, naming the file, if it is damaged or of a later format.
CompiledModel read_compiled(const fs::path& path);

}  // namespace onnxtune::engine

#pragma once

#include "data/readers.h"
#include "engine/engine.h"

namespace onnxtune::diffing {

/// A model that takes part in a comparison.
struct DiffModel {
  std::string name;
  std::string hash;  ///< Of its files, and of the changes to its interface.
  engine::ModelKind kind = engine::ModelKind::kOnnx;
  ComparedModel options;  ///< With the shared ones filled in.
  /// Nothing for a model that only an engine can read, if none did.
  std::optional<Signature> signature;
  const graph::Model* model = nullptr;  ///< Tidy; null unless it is ONNX.
  std::function<std::unique_ptr<engine::Session>(const engine::Engine&, int threads)> load;
  std::vector<std::string> not_for;  ///< The specs of engines that are there for other models.
  bool is_mutant = false;  ///< Its outputs mean what its original's do, whatever they look like.
  data::TextRequest text;
  std::function<std::string(const Tensors& outputs)> transcribe;  ///< See Task.
};

/// An engine that was asked for.
struct DiffEngine {
  std::string spec;                                ///< As given, so it may hold a password.
  std::string name;                                ///< For messages and files.
  std::shared_ptr<const engine::Engine> instance;  ///< Null if it did not start.
  std::string error;
  int threads = 1;  ///< Of each session.

  bool may_take(const DiffModel& model) const {
    if (std::ranges::contains(model.not_for, spec)) return false;
    return !instance || instance->traits().can_take(model.kind);
  }
};

}  // namespace onnxtune::diffing

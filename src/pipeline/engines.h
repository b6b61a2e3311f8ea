#pragma once

#include <memory>

#include "engine/engine.h"
#include "target/target.h"

namespace onnxtune::pipeline {

struct Engines {
  /// The one that the model is deployed on. It runs every candidate.
  std::shared_ptr<const engine::Engine> deployed = engine::stock_engine();
  /// Stock ONNX Runtime. It gives the reference, runs parts of the model, and shows the tensors in
  /// it.
  std::shared_ptr<const engine::Engine> analyser = engine::stock_engine();
};

/// Makes ONNX Runtime add as the target does, where this CPU would not.
Engines engines_for(const target::Target& target, std::shared_ptr<const engine::Engine> deployed,
                    exec::Warnings& warnings);

}  // namespace onnxtune::pipeline

#pragma once

#include <memory>

#include "engine/engine.h"
#include "pipeline/float_model.h"
#include "target/target.h"

namespace onnxtune::pipeline {

struct Engines {
  /// The one that the model is deployed on. It runs every candidate.
  std::shared_ptr<const engine::Engine> deployed = engine::stock_engine();
  /// Stock ONNX Runtime. It gives the reference, runs parts of the model, and shows the tensors in
  /// it.
  std::shared_ptr<const engine::Engine> analyser = engine::stock_engine();
};

/// Makes ONNX Runtime add as the target does, where this CPU would not. For a model that draws
/// random numbers, both engines are seeded_engine()s.
Engines engines_for(const FloatModel& source, const target::Target& target,
                    std::shared_ptr<const engine::Engine> deployed, exec::Warnings& warnings);

}  // namespace onnxtune::pipeline

#pragma once

#include <memory>

#include "engine/engine.h"
#include "pipeline/float_model.h"
#include "target/target.h"

namespace onnxtune::pipeline {

struct Engines {
  /// The one that the model is deployed on. It runs every file that is tested.
  std::shared_ptr<const engine::Engine> deployed = engine::stock_engine();
  /// Stock ONNX Runtime. It gives the reference, runs parts of the model, and shows the tensors in
  /// it.
  std::shared_ptr<const engine::Engine> analyser = engine::stock_engine();
  /// Whether times on `deployed` tell of the target's. If not, a cost model stands in for them.
  bool timed = true;

  /// The one that runs the candidates of a search. An emulator is too slow for that.
  const engine::Engine& searcher() const {
    return deployed->traits().emulated ? *analyser : *deployed;
  }
};

/// Makes ONNX Runtime compute as the target does, where on this CPU it would not. For a model that
/// draws random numbers, both engines are seeded_engine()s.
Engines engines_for(const FloatModel& source, const target::Target& target,
                    std::shared_ptr<const engine::Engine> deployed, exec::Warnings& warnings);

}  // namespace onnxtune::pipeline

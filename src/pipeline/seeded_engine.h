#pragma once

#include <memory>

#include "engine/engine.h"

namespace onnxtune::pipeline {

/// Runs a copy of each model whose random numbers follow from its feed. So a model and its
/// quantized form get the same noise for a sample, and each sample gets its own.
std::shared_ptr<const engine::Engine> seeded_engine(std::shared_ptr<const engine::Engine> inner);

}  // namespace onnxtune::pipeline

#pragma once

#include <functional>

#include "eval/evaluator.h"

namespace onnxtune {

/// A model that differs from the float one only from some node on.
struct Probe {
  size_t position = 0;  ///< The first node of the float model's main graph that may differ.
  std::function<Model()> build;
};

/// Scores each probe on `samples`. The float model advances through the graph once, and each
/// probe starts from its activations, not from the input, which about halves the work.
/// Each probe is a step of the context's stage.
std::vector<Tally> run_probes(const Model& model, std::span<const Probe> probes,
                              std::span<const size_t> samples, const Evaluator& evaluator,
                              const Engine& engine, Context& context);

}  // namespace onnxtune

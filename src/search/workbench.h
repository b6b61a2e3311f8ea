#pragma once

#include "eval/evaluator.h"
#include "eval/timing.h"
#include "quant/encode.h"

namespace onnxtune {

/// What it takes to build a plan and measure it. It only refers to its parts.
struct Workbench {
  const Network& network;
  const Encodings& encodings;
  const Evaluator& evaluator;
  const Engine& engine;
  const Session& float_session;  ///< The user's model, with the threads that it is deployed with.
  Context& context;

  const Splits& splits() const { return evaluator.data().splits(); }

  Model build(const Plan& plan) const;
  Scores score(const Plan& plan, std::span<const size_t> samples) const;
  Latency time(const Plan& plan) const;
  /// The part of `samples` that probes can afford, going by the model's size and not by a clock.
  std::span<const size_t> for_probes(std::span<const size_t> samples) const;
};

Fidelity measure_session(const Workbench& bench, const Session& session,
                         std::span<const size_t> samples, double confidence);
Latency time_session(const Workbench& bench, const Session& session, Effort effort);

}  // namespace onnxtune

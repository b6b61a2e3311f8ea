#pragma once

#include "eval/evaluator.h"
#include "eval/timing.h"
#include "quant/encode.h"

namespace onnxtune {

/// A model to measure. It is loaded only if the journal lacks an answer.
struct Candidate {
  std::string fingerprint;
  DeferredSession session;
};

/// What it takes to build a plan and measure it. It only refers to its parts.
struct Workbench {
  const Network& network;
  const Encodings& encodings;
  const Evaluator& evaluator;
  const Engine& engine;    ///< The one that the model is deployed on. It runs every candidate.
  const Engine& analyser;  ///< Runs parts of the model, and shows the tensors inside it.
  const DeferredSession&
      float_session;  ///< The user's model, with the threads that it is deployed with.
  Context& context;

  const Splits& splits() const { return evaluator.data().splits(); }

  Model build(const Plan& plan) const;
  Candidate candidate(const Model& model, int threads) const;
  Scores score(const Candidate& candidate, std::span<const size_t> samples) const;
  Latency time(const Candidate& candidate, Effort effort) const;
  Scores score(const Plan& plan, std::span<const size_t> samples) const;
  Latency time(const Plan& plan) const;
  /// The search split from the closest call to the clearest; nothing unless each sample has one
  /// answer and takes the same way through the model.
  std::optional<Samples> search_by_margin() const;
  /// The part of `samples` that probes can afford, going by the model's size and not by a clock.
  std::span<const size_t> for_probes(std::span<const size_t> samples) const;
};

}  // namespace onnxtune

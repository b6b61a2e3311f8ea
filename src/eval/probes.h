#pragma once

#include <functional>

#include "eval/evaluator.h"

namespace onnxtune::eval {

/// A model that differs from the float one only from some node on.
struct Probe {
  size_t position = 0;  ///< The first node of the float model's main graph that may differ.
  std::function<graph::Model()> build;
  std::vector<size_t> changed;  ///< All the nodes that may differ; empty if they are not known.
};

struct ProbeResult {
  double error = 0;        ///< By the metric that was asked for.
  double total_noise = 0;  ///< These two are as in Noise.
  double guarded_noise = 0;
};

ProbeResult summarise(const tasks::Scores& scores, const tasks::Metric& metric);

/// Their names in the journal.
std::vector<std::string> probe_keys(const graph::Model& model, std::span<const Probe> probes,
                                    std::span<const size_t> samples, const tasks::Metric& metric,
                                    const Evaluator& evaluator);

/// Scores each probe on `samples`. The float model advances through the graph once, and each
/// probe starts from its activations, not from the input, which about halves the work.
/// Each probe is a step of the current stage.
std::vector<ProbeResult> run_probes(const quant::Network& network, std::span<const Probe> probes,
                                    std::span<const size_t> samples, const tasks::Metric& metric,
                                    const Evaluator& evaluator);

}  // namespace onnxtune::eval

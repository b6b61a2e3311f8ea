#pragma once

#include "eval/probes.h"

namespace onnxtune::eval {

/// run_probes() for a model that is slow to load. Its float segments are loaded once, and a probe
/// loads only those that it changes.
std::vector<ProbeResult> run_probes_by_segment(const quant::Network& network,
                                               std::span<const Probe> probes,
                                               std::span<const size_t> samples,
                                               const tasks::Metric& metric,
                                               const Evaluator& evaluator);

}  // namespace onnxtune::eval

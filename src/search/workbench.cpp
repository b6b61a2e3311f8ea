#include "search/workbench.h"

#include "quant/lower.h"

namespace onnxtune {

Latency time_session(const Workbench& bench, const Session& session, Effort effort) {
  const Tensors feed = bench.evaluator.data().feed(bench.splits().calibration.front());
  return measure_latency(session, bench.float_session, feed, effort);
}

Model Workbench::build(const Plan& plan) const { return lower(network, encodings, plan); }

Scores Workbench::score(const Plan& plan, std::span<const size_t> samples) const {
  return evaluator.score(*engine.load(build(plan), 1), samples);
}

Latency Workbench::time(const Plan& plan) const {
  return time_session(*this, *engine.load(build(plan), context.options().threads), Effort::kQuick);
}

std::span<const size_t> Workbench::for_probes(std::span<const size_t> samples) const {
  constexpr double kMultiplies = 3e11;
  double per_sample = 1;
  for (const double multiplies : encodings.workload.multiplies) per_sample += multiplies;
  const double affordable = kMultiplies / per_sample / static_cast<double>(network.layers.size());
  return samples.first(
      std::min(samples.size(), static_cast<size_t>(std::clamp(affordable, 16.0, 96.0))));
}

Fidelity measure_session(const Workbench& bench, const Session& session,
                         std::span<const size_t> samples, double confidence) {
  return measure_fidelity(bench.evaluator.score(session, samples), bench.evaluator.labels(),
                          confidence);
}

}  // namespace onnxtune

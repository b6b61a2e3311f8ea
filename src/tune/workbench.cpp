#include "tune/workbench.h"

#include <cmath>

#include "eval/score_records.h"
#include "exec/team.h"
#include "graph/save.h"
#include "quant/lower.h"

namespace onnxtune {

Model Workbench::build(const Plan& plan) const { return lower(network, encodings, plan); }

Candidate Workbench::candidate(const Model& model, int threads) const {
  const bool is_named = context.executor.journal().enabled() || context.executor.team().size() > 1;
  return {is_named ? fingerprint(model) : "",
          DeferredSession([this, model, threads] { return engine.load(model, threads); })};
}

Scores Workbench::score(const Candidate& candidate, std::span<const size_t> samples) const {
  return evaluator.score(candidate.session, samples, candidate.fingerprint);
}

Latency Workbench::time(const Candidate& candidate, Effort effort) const {
  const std::string key = text("latency/{}/{}/{}", candidate.fingerprint, context.options.threads,
                               effort == Effort::kQuick ? "quick" : "careful");
  const auto measure = [&] {
    const Tensors feed = evaluator.data().feed(splits().calibration.front());
    const Latency latency = measure_latency(candidate.session, float_session, feed, effort);
    if (is_large(network.model)) float_session.unload();
    return to_fields(latency);
  };
  return latency_from(context.executor.team().from_leader(
      key, [&] { return context.executor.journal().remember(key, measure); }));
}

Scores Workbench::score(const Plan& plan, std::span<const size_t> samples) const {
  return score(candidate(build(plan), 1), samples);
}

Latency Workbench::time(const Plan& plan) const {
  context.executor.deadline().throw_if_stopped();
  return time(candidate(build(plan), context.options.threads), Effort::kQuick);
}

std::optional<Samples> Workbench::search_by_margin() const {
  if (network.has_branches()) return std::nullopt;
  Samples samples = splits().search;
  const Scores scores = evaluator.float_scores(samples);
  std::map<size_t, float> margins;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (scores[i].answers.size() != 1 || std::isnan(scores[i].answers[0].margin))
      return std::nullopt;
    margins[samples[i]] = scores[i].answers[0].margin;
  }
  std::ranges::stable_sort(samples, {}, [&](size_t sample) { return margins.at(sample); });
  return samples;
}

std::span<const size_t> Workbench::for_probes(std::span<const size_t> samples) const {
  constexpr double kMultiplies = 3e11;
  double per_sample = 1;
  for (const double multiplies : encodings.workload.multiplies) per_sample += multiplies;
  const double affordable = kMultiplies / per_sample / static_cast<double>(network.layers.size());
  return samples.first(
      std::min(samples.size(), static_cast<size_t>(std::clamp(affordable, 16.0, 96.0))));
}

}  // namespace onnxtune

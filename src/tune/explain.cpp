#include "tune/explain.h"

#include "eval/layer_times.h"
#include "eval/tensor_errors.h"
#include "quant/lower.h"

namespace onnxtune {
namespace {

constexpr size_t kShownSamples = 8;

std::pair<bool, float> change_of(const Answer& answer) {
  return {!answer.agrees, answer.divergence};
}

void add_measurements(std::vector<LayerFacts>& facts, const Workbench& bench, const Plan& plan) {
  const Network& network = bench.network;
  const Dataset& data = bench.evaluator.data();
  bench.context.executor.begin_stage("timing layers", 1);
  const std::vector<double> shares =
      layer_time_shares(network, bench.build(plan), data.feed(data.splits().calibration.front()),
                        bench.engine, bench.context);
  for (size_t i = 0; i < shares.size(); ++i) facts.at(i).time_share = shares[i];
  if (plan == network.uniform_plan(Format::kFp32)) return;

  const auto errors =
      tensor_errors(network, bench.encodings, plan, data, bench.analyser, bench.context);
  for (size_t i = 0; i < plan.size(); ++i) {
    if (network.layers[i].in_body) continue;
    facts[i].accumulated_db = errors.at(result_of(network, i)).accumulated;
    const auto input = errors.find(network.model.graph.nodes[network.layers[i].position].input(0));
    if (input != errors.end() && computes_in_integers({plan[i]}))
      facts[i].local_db = input->second.local;
  }
}

}  // namespace

std::vector<LayerFacts> explain_layers(const Workbench& bench, const Plan& plan, Detail detail) {
  std::vector<LayerFacts> facts;
  for (size_t i = 0; i < plan.size(); ++i) {
    facts.push_back({layer_bytes(bench.network, bench.encodings, i, plan[i]),
                     weight_db(bench.network, bench.encodings, i, plan[i])});
  }
  if (detail == Detail::kWeightsOnly) return facts;
  try {
    add_measurements(facts, bench, plan);
  } catch (const EngineError& error) {
    // The picks are tested already, and worth more than these figures.
    bench.context.warnings.warn(
        text("the report lacks some figures of the layers: {}", error.what()));
  }
  return facts;
}

std::vector<ChangedSample> most_changed(const Scores& scores, std::span<const size_t> samples,
                                        const Evaluator& evaluator, ErrorKind kind) {
  std::vector<ChangedSample> changed;
  for (size_t i = 0; i < scores.size(); ++i) {
    ChangedSample entry{.sample = samples[i]};
    for (const OutputScore& output : scores[i].outputs)
      entry.noise = std::max(entry.noise, output.power.ratio());
    const std::vector<Answer>& answers = scores[i].answers;
    if (kind == ErrorKind::kDivergence && !answers.empty()) {
      const auto worst = std::ranges::max_element(answers, {}, change_of);
      entry.answer = *worst;
      if (evaluator.labels() == Labels::kPresent)
        entry.label = evaluator.data().labels(samples[i])[worst - answers.begin()];
    }
    if (entry.noise > 0) changed.push_back(entry);
  }
  std::ranges::stable_sort(changed, std::greater(), [](const ChangedSample& entry) {
    return std::pair(change_of(entry.answer.value_or(Answer())), entry.noise);
  });
  changed.resize(std::min(changed.size(), kShownSamples));
  return changed;
}

}  // namespace onnxtune

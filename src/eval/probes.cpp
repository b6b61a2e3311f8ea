#include "eval/probes.h"

#include <set>

#include "base/indices.h"
#include "engine/part.h"
#include "eval/segment_probes.h"
#include "exec/executor.h"
#include "graph/rewrite/fixed_noise.h"
#include "graph/save.h"
#include "graph/wiring.h"
#include "tasks/signals.h"

namespace onnxtune::eval {
namespace {

/// Probes that are loaded at once.
constexpr size_t kWave = 4;

using engine::Part;
using State = engine::Values;
using Cut = std::vector<ValueInfo>;

/// The inputs, then a cut for each position. Types come from a real run, which works where shape
/// inference stops. Where a sequence or a map crosses, the cut before is used again.
std::vector<Cut> find_cuts(const graph::Model& model, std::span<const size_t> positions,
                           const Tensors& feed, const engine::Engine& engine) {
  const graph::Wiring wiring(model.graph);
  std::vector<std::vector<std::string>> names;
  std::set<std::string> all;
  for (const size_t position : positions) {
    names.push_back(engine::crossing(model.graph, wiring, position));
    all.insert(names.back().begin(), names.back().end());
  }
  const State values = Part(model, model.graph.inputs, {all.begin(), all.end()}, engine)
                           .run(engine::input_values(model.graph, feed));
  std::vector<Cut> cuts{model.graph.inputs};
  for (const std::vector<std::string>& crossing_names : names) {
    Cut cut;
    for (const std::string& name : crossing_names) {
      const Tensor& value = values.at(name);
      // An output that is a sequence comes packed in a tensor, which no node can read.
      const auto output = std::ranges::find(model.graph.outputs, name, &ValueInfo::name);
      const bool packed = output != model.graph.outputs.end() && output->is_container;
      cut.push_back({.name = name,
                     .type = packed ? DataType::kUndefined : value.type(),
                     .dims = std::vector<Dim>(value.rank())});
    }
    const bool usable = !std::ranges::contains(cut, DataType::kUndefined, &ValueInfo::type);
    cuts.push_back(usable ? std::move(cut) : cuts.back());
  }
  return cuts;
}

/// The float model up to a probe's cut, and the probe's model from there on, unless it is known.
struct Leg {
  std::unique_ptr<Part> advance;
  std::unique_ptr<Part> tail;
};

/// Takes each sample's state through the legs, on the rank that holds it. Returns scores by leg.
std::vector<tasks::Scores> run_legs(std::span<const Leg> legs, std::span<const size_t> samples,
                                    std::span<State> states, const graph::Graph& graph,
                                    const Evaluator& evaluator) {
  const auto run = [&](size_t i) {
    if (states[i].empty())
      states[i] = engine::input_values(graph, evaluator.data().feed(samples[i]));
    exec::Records records;
    for (const Leg& leg : legs) {
      states[i] = leg.advance->run(states[i]);
      if (!leg.tail) continue;
      const State end = leg.tail->run(states[i]);
      Tensors results;
      for (const ValueInfo& output : graph.outputs) results.push_back(end.at(output.name));
      records.push_back(
          to_record(evaluator.probe_score(samples[i], evaluator.followed(samples[i], results))));
    }
    return as_one(records);
  };
  std::vector<tasks::Scores> scores(legs.size(), tasks::Scores(samples.size()));
  const auto take = [&](size_t i, const exec::Record& record) {
    const exec::Records records = parts_of(record);
    for (size_t k = 0, next = 0; k < legs.size(); ++k) {
      if (legs[k].tail) scores[k][i] = tasks::score_from(records.at(next++));
    }
  };
  evaluator.executor().map({.name = "probing " + exec::digest(samples),
                            .items = indices(samples.size()),
                            .compute = run,
                            .take = take,
                            .pinned = true,
                            .counts_steps = false});
  return scores;
}

}  // namespace

std::vector<std::string> probe_keys(const graph::Model& model, std::span<const Probe> probes,
                                    std::span<const size_t> samples, const tasks::Metric& metric,
                                    const Evaluator& evaluator) {
  exec::Executor& executor = evaluator.executor();
  std::vector<std::string> keys(probes.size());
  if (!executor.uses_keys()) return keys;
  // A probe's result depends, in its last digits, on every cut that the float model has crossed.
  std::vector<size_t> setting(samples.begin(), samples.end());
  for (const Probe& probe : probes) setting.push_back(probe.position);
  const std::string shared =
      text("{}/{}/{}", fingerprint(model), exec::digest(setting), evaluator.task().key());
  executor.parallel_for(probes.size(), [&](size_t i) {
    graph::Model own = probes[i].build();
    std::erase_if(own.graph.constants, [&](const auto& entry) {
      const Tensor* original = model.graph.constant(entry.first);
      return original && original->bytes().data() == entry.second.bytes().data();
    });
    keys[i] = text("probe/{}/{}/{}", metric.info().name, fingerprint(own), shared);
  });
  return keys;
}

ProbeResult summarise(const tasks::Scores& scores, const tasks::Metric& metric) {
  const tasks::Noise noise = noise_of(scores);
  return {metric.reduce(stats_of(scores, metric.statistic())), noise.total, noise.guarded()};
}

std::vector<ProbeResult> run_probes(const quant::Network& network, std::span<const Probe> probes,
                                    std::span<const size_t> samples, const tasks::Metric& metric,
                                    const Evaluator& evaluator) {
  const graph::Model& model = network.model;
  if ((network.generates || is_heavy(model)) && !draws_noise(model))
    return run_probes_by_segment(network, probes, samples, metric, evaluator);
  exec::Executor& executor = evaluator.executor();
  const engine::Engine& engine = *evaluator.engines().analyser;
  const std::vector<std::string> keys = probe_keys(model, probes, samples, metric, evaluator);
  const std::vector<Json> known = executor.recall(keys);
  std::vector<ProbeResult> results;
  for (const Json& fields : known)
    results.push_back(fields.is_null() ? ProbeResult()
                                       : ProbeResult{fields.at(0), fields.at(1), fields.at(2)});
  if (std::ranges::none_of(known, &Json::is_null)) return results;

  std::vector<size_t> order = indices(probes.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return probes[i].position; });
  std::vector<size_t> positions;
  // Noise is seeded from the model's own inputs, so every probe must start at those.
  const bool from_inputs = draws_noise(model);
  for (const size_t i : order) positions.push_back(from_inputs ? 0 : probes[i].position);

  std::vector<State> states(samples.size());
  const std::vector<Cut> cuts =
      find_cuts(model, positions, evaluator.data().feed(samples[0]), engine);
  const std::vector<std::string> outputs = value_names(model.graph.outputs);

  for (size_t first = 0; first < order.size(); first += kWave) {
    const size_t count = std::min(kWave, order.size() - first);
    std::vector<Leg> legs(count);
    executor.parallel_for(count, [&](size_t k) {
      const Cut& cut = cuts[first + k + 1];
      legs[k].advance = std::make_unique<Part>(model, cuts[first + k], value_names(cut), engine);
      if (!known[order[first + k]].is_null()) return;
      legs[k].tail = std::make_unique<Part>(probes[order[first + k]].build(), cut, outputs, engine);
    });
    const std::vector<tasks::Scores> scores =
        run_legs(legs, samples, states, model.graph, evaluator);
    for (size_t k = 0; k < count; ++k) {
      executor.step();
      if (!legs[k].tail) continue;
      const size_t probe = order[first + k];
      const auto [error, total, guarded] = results[probe] = summarise(scores[k], metric);
      executor.keep(keys[probe], Json::array({error, total, guarded}));
    }
  }
  return results;
}

}  // namespace onnxtune::eval

#include "eval/segment_probes.h"

#include "base/indices.h"
#include "quant/segments.h"

namespace onnxtune::eval {
namespace {

/// The float model in segments, and the samples' values at the start of one of them.
class SegmentedModel {
 public:
  SegmentedModel(const quant::Network& network, std::span<const size_t> samples,
                 const Evaluator& evaluator)
      : evaluator_(&evaluator),
        samples_(samples),
        model_(evaluator.source().judged_part(network.model)),
        segments_(quant::segments_of(network, model_.graph)) {
    for (const size_t sample : samples)
      values_.push_back(engine::input_values(model_.graph, evaluator.data().feed(sample)));
    engine::Values values = values_.front();
    for (const quant::Segment& segment : segments_) {
      inputs_.push_back(engine::as_inputs(values));
      parts_.push_back(load(model_, parts_.size(), segment.results));
      values = parts_.back()->run(values);
    }
  }

  /// Frees the segments before the one that holds `position`.
  void advance_to(size_t position) {
    for (; position >= segments_[current_].end; parts_[current_++].reset()) {
      evaluator_->executor().parallel_for(
          values_.size(), [&](size_t i) { values_[i] = parts_[current_]->run(values_[i]); });
    }
  }
  size_t current_end() const { return segments_[current_].end; }

  tasks::Scores score(const Probe& probe) const {
    const graph::Model changed = probe.build();
    std::vector<std::shared_ptr<const engine::Part>> tail;
    if (probe.changed.empty()) tail = {load(changed, current_, segments_.back().results)};
    for (size_t i = current_; i < segments_.size() && !probe.changed.empty(); ++i) {
      const auto is_inside = [&](size_t node) { return segments_[i].holds(node); };
      tail.push_back(std::ranges::any_of(probe.changed, is_inside)
                         ? load(changed, i, segments_[i].results)
                         : parts_[i]);
    }
    tasks::Scores scores;
    for (size_t i = 0; i < values_.size(); ++i) {
      engine::Values values = values_[i];
      for (const auto& part : tail) values = part->run(values);
      Tensors results;
      for (const ValueInfo& output : model_.graph.outputs)
        results.push_back(values.at(output.name));
      scores.push_back(
          evaluator_->probe_score(samples_[i], evaluator_->followed(samples_[i], results)));
    }
    return scores;
  }

 private:
  std::shared_ptr<const engine::Part> load(const graph::Model& model, size_t segment,
                                           const std::vector<std::string>& results) const {
    return std::make_shared<engine::Part>(model, inputs_[segment], results,
                                          *evaluator_->engines().analyser);
  }

  const Evaluator* evaluator_;
  std::span<const size_t> samples_;
  graph::Model model_;
  std::vector<quant::Segment> segments_;
  std::vector<std::vector<ValueInfo>> inputs_;
  std::vector<std::shared_ptr<const engine::Part>> parts_;
  size_t current_ = 0;
  std::vector<engine::Values> values_;
};

}  // namespace

std::vector<ProbeResult> run_probes_by_segment(const quant::Network& network,
                                               std::span<const Probe> probes,
                                               std::span<const size_t> samples,
                                               const tasks::Metric& metric,
                                               const Evaluator& evaluator) {
  exec::Executor& executor = evaluator.executor();
  const std::vector<std::string> keys =
      probe_keys(network.model, probes, samples, metric, evaluator);
  std::vector<ProbeResult> results(probes.size());
  const auto take = [&](size_t probe, const Json& fields) {
    results[probe] = {fields.at(0), fields.at(1), fields.at(2)};
  };
  std::vector<size_t> left;
  const std::vector<Json> known = executor.recall(keys);
  for (size_t i = 0; i < known.size(); ++i) {
    if (known[i].is_null()) {
      left.push_back(i);
    } else {
      take(i, known[i]);
      executor.step();
    }
  }
  if (left.empty()) return results;

  const auto position_of = [&](size_t probe) { return probes[probe].position; };
  std::ranges::stable_sort(left, {}, position_of);
  SegmentedModel model(network, samples, evaluator);
  for (std::span<const size_t> rest = left; !rest.empty();) {
    model.advance_to(position_of(rest.front()));
    const std::span<const size_t> here(
        rest.begin(), std::ranges::lower_bound(rest, model.current_end(), {}, position_of));
    rest = rest.subspan(here.size());
    const auto measure = [&](size_t i) {
      const auto [error, total, guarded] = summarise(model.score(probes[here[i]]), metric);
      return exec::Record{Json::array({error, total, guarded})};
    };
    executor.map({.name = "probing " + exec::digest(here),
                  .items = here,
                  .compute = measure,
                  .take = [&](size_t i, const exec::Record& done) { take(here[i], done.fields); },
                  .key = [&](size_t i) { return keys[here[i]]; },
                  .width = is_large(network.model) ? 1 : SIZE_MAX});
  }
  return results;
}

}  // namespace onnxtune::eval

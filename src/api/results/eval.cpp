#include "api/results/eval.h"

#include "api/results/diff.h"
#include "api/results/parts.h"

namespace onnxtune::api {
namespace {

results::Figure figure_result(const stats::Interval& interval) {
  return {interval.estimate, interval.low, interval.high};
}

}  // namespace

results::EvaluatedModel evaluated_model(const diffing::DiffModel& model,
                                        const diffing::DiffEngine& engine, const tasks::Task& task,
                                        const tasks::Scores& scores, double confidence,
                                        bool has_others) {
  if (const std::string& problem = task.label_problem.reason; !problem.empty())
    throw input_error("{}: cannot be measured by these labels: {}", model.name, problem);
  const tasks::Scorer scorer(task);
  results::EvaluatedModel result{.name = model.name,
                                 .path = model.options.path,
                                 .hash = model.hash,
                                 .engine = engine_result(engine),
                                 .scoring = scoring_result(task),
                                 .classes = classes_result(scorer.by_class(scores))};
  for (const auto& [name, figure] : scorer.own_figures(scores, confidence))
    result.metrics.set(name, figure_result(figure));
  if (result.metrics.empty() && !(has_others && task.predicts_tokens)) {
    throw input_error(
        "{}: eval needs samples with labels for its outputs; give @labels, or compare models "
        "without them with diff",
        model.name);
  }
  return result;
}

void add_drops(results::EvaluatedModel& result, const tasks::Fidelity& fidelity) {
  for (const MetricInfo& info : metric_infos()) {
    // Without transcripts, the first model's text counts as right.
    const bool is_reported = result.metrics.empty()
                                 ? !info.drop_in.empty() && fidelity.intervals.contains(info.name)
                                 : result.metrics.contains(info.drop_in);
    if (is_reported)
      result.drops.set(info.drop_in, figure_result(fidelity.intervals.at(info.name)));
  }
}

void add_divergence(results::EvaluatedModel& result, const tasks::Fidelity& fidelity) {
  result.drops.set("kl", figure_result(fidelity.intervals.at("kl")));
}

}  // namespace onnxtune::api

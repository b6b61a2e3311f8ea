#include "api/command.h"
#include "api/diff_setup.h"
#include "api/results/diff.h"
#include "data/sample_options.h"
#include "onnxtune/onnxtune.h"
#include "report/summary.h"
#include "tasks/label_check.h"

namespace onnxtune::api {
namespace {

results::Figure figure_result(const stats::Interval& interval) {
  return {interval.estimate, interval.low, interval.high};
}

/// Models on the same labelled samples.
class Evaluation {
 public:
  Evaluation(const DiffOptions& options, exec::Context& context)
      : context_(&context),
        setup_(options, context),
        samples_(setup_.data_options(), setup_.models(), context.seed(), context.executor,
                 context.warnings),
        options_(&options) {}

  EvalResult result(const fs::path& data) const {
    EvalResult result{.data = {data, samples_.size(), samples_.hash()}, .confidence = confidence()};
    const diffing::MatrixCell first = run(0);
    result.results.push_back(measure(first));
    for (size_t i = 1; i < setup_.models().size(); ++i) {
      const diffing::MatrixCell cell = run(i);
      add_drops(result.results.emplace_back(measure(cell)), first, cell);
    }
    return result;
  }

 private:
  double confidence() const {
    return options_->budget.confidence.value_or(tasks::kDefaultConfidence);
  }

  diffing::Agreement compare(const diffing::MatrixCell& first,
                             const diffing::MatrixCell& second) const {
    const diffing::Judging judging{
        .hints =
            tasks::task_hints(options_->task, setup_.data_options(first.feed), options_->budget),
        .at_chance = tasks::AtChance::kReported,
        .expects_equality = false};
    return compare_cells(first, second, samples_, judging, context_->executor);
  }

  diffing::MatrixCell run(size_t index) const {
    const diffing::DiffModel& model = setup_.models()[index];
    const auto engine = std::ranges::find_if(
        setup_.engines(), [&](const diffing::DiffEngine& one) { return one.may_take(model); });
    diffing::MatrixCell cell = run_cell(model, index, *engine, samples_, 1, context_->executor);
    if (!cell.ran()) throw EngineError(text("{}: {}{}", cell.name(), cell.error, cell.skipped));
    cell.session.reset();
    return cell;
  }

  /// By itself, so that its figures do not depend on which models stand beside it.
  results::EvaluatedModel measure(const diffing::MatrixCell& cell) const {
    const diffing::Agreement own = compare(cell, cell);
    const diffing::DiffModel& model = *cell.model;
    const tasks::Scorer scorer(own.task);
    results::EvaluatedModel result{.name = model.name,
                                   .path = model.options.path,
                                   .hash = model.hash,
                                   .engine = engine_result(*cell.engine),
                                   .scoring = scoring_result(own.task),
                                   .classes = classes_result(scorer.by_class(own.scores))};
    for (const auto& [name, figure] : scorer.own_figures(own.scores, confidence()))
      result.metrics.set(name, figure_result(figure));
    if (const std::string& problem = own.task.label_problem.reason; !problem.empty())
      throw input_error("{}: cannot be measured by these labels: {}", model.name, problem);
    if (result.metrics.empty()) {
      throw input_error(
          "{}: eval needs samples with labels for its outputs; give @labels, or compare models "
          "without them with diff",
          model.name);
    }
    warn_of_labels(own.task, context_->warnings);
    return result;
  }

  void add_drops(results::EvaluatedModel& result, const diffing::MatrixCell& first,
                 const diffing::MatrixCell& cell) const {
    try {
      const diffing::Agreement pair = compare(first, cell);
      if (!pair.bridge.mismatches().empty()) throw InputError(pair.bridge.mismatches().front());
      for (const MetricInfo& info : metric_infos()) {
        const auto drop = pair.fidelity.intervals.find(info.name);
        if (drop != pair.fidelity.intervals.end() && result.metrics.contains(info.drop_in))
          result.drops.set(info.drop_in, figure_result(drop->second));
      }
      result.classes = classes_result(tasks::Scorer(pair.task).by_class(pair.scores));
    } catch (const InputError& error) {
      context_->warnings.warn(text("{} has no paired drop from {}, as their outputs differ: {}",
                                   cell.model->name, first.model->name, error.what()));
    }
  }

  exec::Context* context_;
  DiffSetup setup_;
  diffing::BridgedDataset samples_;
  const DiffOptions* options_;
};

EvalResult evaluate_models(const EvalOptions& options, exec::Context& context) {
  const DiffOptions shared{.models = options.models,
                           .data = options.data,
                           .budget = {.confidence = options.confidence},
                           .interface = options.interface,
                           .common = options.common,
                           .task = options.task};
  tasks::validate(shared.budget);
  if (options.models.empty()) throw input_error("eval needs a model");
  if (options.data.source.path.empty()) throw input_error("eval needs samples; give @data");
  refuse_unread_samples(options.data, data::SampleUse::kScoring);
  EvalResult result = Evaluation(shared, context).result(options.data.source.path);
  finish_result(result, context);
  result.summary = reporting::eval_summary(result);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

EvalResult evaluate(const EvalOptions& options) {
  return api::carry_out(options.common, {},
                        std::bind_front(api::evaluate_models, std::cref(options)));
}

}  // namespace onnxtune

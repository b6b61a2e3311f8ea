#include "api/results/eval.h"
#include "api/command.h"
#include "api/convert/cache.h"
#include "api/diff_setup.h"
#include "api/eval_generators.h"
#include "data/sample_options.h"
#include "diff/agreement.h"
#include "engine/spec.h"
#include "onnxtune/onnxtune.h"
#include "report/summary.h"
#include "tasks/budget.h"

namespace onnxtune::api {
namespace {

/// Models on the same labelled samples.
class Evaluation {
 public:
  Evaluation(const DiffSetup& setup, const DiffOptions& options, exec::Context& context)
      : context_(&context),
        setup_(&setup),
        samples_(setup_->data_options(), setup_->models(), context.seed(), context.executor,
                 context.warnings),
        options_(&options) {}

  EvalResult result(const fs::path& data) const {
    EvalResult result{.data = {data, samples_.size(), samples_.hash()}, .confidence = confidence()};
    const diffing::MatrixCell first = run(0);
    result.results.push_back(figures_of(compare(first, first)));
    for (size_t i = 1; i < setup_->models().size(); ++i)
      result.results.push_back(beside(result.results.front(), first, run(i)));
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
            tasks::task_hints(options_->task, setup_->data_options(first.feed), options_->budget),
        .at_chance = tasks::AtChance::kReported,
        .expects_equality = false};
    return compare_cells(first, second, samples_, judging, context_->executor);
  }

  diffing::MatrixCell run(size_t index) const {
    const diffing::DiffModel& model = setup_->models()[index];
    diffing::MatrixCell cell =
        run_cell(model, index, setup_->engine_for(index), samples_, 1, context_->executor);
    if (!cell.ran()) throw EngineError(text("{}: {}{}", cell.name(), cell.error, cell.skipped));
    cell.session.reset();
    return cell;
  }

  /// Of the second of the two.
  results::EvaluatedModel figures_of(const diffing::Agreement& pair) const {
    results::EvaluatedModel result = evaluated_model(*pair.second->model, *pair.second->engine,
                                                     pair.task, pair.scores, confidence());
    if (pair.first != pair.second) add_drops(result, pair.fidelity);
    return result;
  }

  /// Nothing if its outputs cannot be read as the first's are.
  std::optional<results::EvaluatedModel> paired(const diffing::MatrixCell& first,
                                                const diffing::MatrixCell& cell) const {
    try {
      const diffing::Agreement pair = compare(first, cell);
      if (pair.bridge.mismatches().empty()) return figures_of(pair);
    } catch (const InputError&) {
      return std::nullopt;
    }
    return std::nullopt;
  }

  /// A model is read by itself, as it may be of another family. One that makes no sense alone, as
  /// after a ruinous conversion, is read as the first.
  results::EvaluatedModel beside(const results::EvaluatedModel& reference,
                                 const diffing::MatrixCell& first,
                                 const diffing::MatrixCell& cell) const {
    const diffing::Agreement alone = compare(cell, cell);
    const std::vector<std::string> names =
        data::read_model_config(setup_->data_options().model_config).class_names;
    if (const std::vector<std::string>& own = alone.task.class_names;
        alone.task.classifier.output && own != names && std::ranges::is_permutation(own, names)) {
      throw input_error("{}: has the classes of {} in another order; evaluate it alone",
                        cell.model->name, reference.name);
    }
    const std::optional<results::EvaluatedModel> as_first = paired(first, cell);
    if (as_first && !alone.task.labelled) return *as_first;
    results::EvaluatedModel result = figures_of(alone);
    const auto is_same = [&](const auto& entry) {
      return as_first && as_first->metrics.contains(entry.first) &&
             as_first->metrics[entry.first].value == entry.second.value;
    };
    if (as_first && std::ranges::all_of(result.metrics, is_same)) return *as_first;
    context_->warnings.warn(
        text("{} has no paired drop, as it is not read as {} is", result.name, reference.name));
    return result;
  }

  exec::Context* context_;
  const DiffSetup* setup_;
  diffing::BridgedDataset samples_;
  const DiffOptions* options_;
};

/// A model runs as it is on its own engine or through a worker, and otherwise as ONNX.
fs::path form_to_evaluate(const fs::path& given, exec::Context& context) {
  using engine::ModelKind;
  const ModelKind kind = engine::kind_at(local_unless_onnx(given, context));
  const std::string& spec = context.options.engine;
  const std::string name =
      about(OptionId("engine"), [&] { return engine::parse_engine_spec(spec).name; });
  const bool runs_as_it_is = spec.empty() || name == "exec" || name == usual_engine(kind) ||
                             kind == ModelKind::kCompiled || kind == ModelKind::kMlir;
  if (kind != ModelKind::kOnnx && runs_as_it_is) return given;
  const std::optional<Source> source = open_source(given, Preference::kOnnx, context);
  return source ? cached_onnx(*source, given, context) : given;
}

EvalResult evaluate_models(const EvalOptions& options, exec::Context& context) {
  DiffOptions shared{.models = options.models,
                     .data = options.data,
                     .budget = {.confidence = options.confidence},
                     .interface = options.interface,
                     .common = options.common,
                     .task = options.task};
  tasks::validate(shared.budget);
  if (options.models.empty()) throw input_error("eval needs a model");
  if (options.data.source.empty()) throw input_error("eval needs samples; give @data");
  refuse_unread_samples(options.data, data::SampleUse::kScoring);
  for (ComparedModel& model : shared.models) model.path = form_to_evaluate(model.path, context);
  DiffSetup setup(shared, context);
  std::optional<EvalResult> generated = evaluate_generators(setup, options, context);
  EvalResult result = generated
                          ? std::move(*generated)
                          : Evaluation(setup, shared, context).result(options.data.source.path);
  for (const auto& [found, given] : std::views::zip(result.results, options.models))
    found.path = given.path;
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

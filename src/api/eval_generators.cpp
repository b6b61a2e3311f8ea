#include "api/eval_generators.h"

#include "api/results/diff.h"
#include "api/results/eval.h"
#include "eval/evaluator.h"

namespace onnxtune::api {
namespace {

data::Samples all_samples(const data::Splits& splits) {
  data::Samples all(std::from_range, std::views::join(std::array{splits.calibration, splits.search,
                                                                 splits.held_out}));
  std::ranges::sort(all);
  return all;
}

std::string tokenizer_of(const SourceModel& source, const DataOptions& options) {
  const fs::path path = source.tokenizer_file(options);
  return path.empty() ? "" : read_text(path);
}

/// A model with its samples. Others that read them alike are scored against it.
struct Generator {
  Generator(const SourceModel& model, const DataOptions& options, exec::Context& context)
      : source(&model),
        tokenizer(tokenizer_of(model, options)),
        data(options, model.inputs(), context.seed(), context.executor, context.warnings),
        samples(all_samples(data.splits())) {}

  const eval::Evaluator& run(const engine::Session& session, exec::Context& context) {
    return evaluator.emplace(
        eval::Evaluator::Setup{*source, data, {}, {}, tasks::AtChance::kReported}, session, samples,
        context.executor, context.warnings);
  }

  const SourceModel* source;
  std::string tokenizer;
  data::Dataset data;
  data::Samples samples;
  std::optional<eval::Evaluator> evaluator;
};

}  // namespace

std::optional<EvalResult> evaluate_generators(DiffSetup& setup, const EvalOptions& options,
                                              exec::Context& context) {
  const std::vector<SourceModel*> sources = setup.sources();
  const diffing::DiffEngine& engine = setup.engines().front();
  EvalResult result{.confidence = options.confidence.value_or(tasks::kDefaultConfidence)};
  std::deque<Generator> generators;
  const eval::Evaluator* first = nullptr;
  for (size_t i = 0; i < sources.size(); ++i) {
    const diffing::DiffModel& model = setup.models()[i];
    DataOptions data = setup.data_options(i);
    if (!model.options.data.empty()) data.source = model.options.data;
    sources[i]->drive_if_generator(data, !options.task.roles.empty());
    if (!sources[i]->driver() && i == 0) return std::nullopt;
    if (!sources[i]->driver())
      throw input_error("{}: generates no text, as the first model does; evaluate it alone",
                        model.name);
    if (!engine.instance) throw EngineError(engine.error);

    Generator& own = generators.emplace_back(*sources[i], data, context);
    const std::unique_ptr<engine::Session> session = sources[i]->load(*engine.instance, 1);
    const Generator& leader = generators.front();
    const bool is_paired =
        first && own.data.hash() == leader.data.hash() && own.tokenizer == leader.tokenizer;
    const eval::Evaluator& evaluator = is_paired ? *first : own.run(*session, context);
    if (is_paired) context.executor.begin_stage(model.name.substr(0, 22), own.samples.size());
    const tasks::Scores scores =
        is_paired ? evaluator.score(*session, own.samples) : evaluator.float_scores(own.samples);
    result.results.push_back(evaluated_model(model, engine, evaluator.task(), scores,
                                             result.confidence, sources.size() > 1));
    if (is_paired) {
      const tasks::Fidelity fidelity = evaluator.scorer().measure(scores, result.confidence);
      add_drops(result.results.back(), fidelity);
      add_divergence(result.results.back(), fidelity);
    } else if (first) {
      context.warnings.warn(
          text("{} has no paired drop, as it does not read the samples as {} does", model.name,
               result.results.front().name));
    } else {
      first = &evaluator;
      result.data = {options.data.source.path, own.samples.size(), own.data.hash()};
    }
  }
  return first ? std::optional(result) : std::nullopt;
}

}  // namespace onnxtune::api

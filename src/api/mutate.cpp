#include "api/command.h"
#include "api/diff_setup.h"
#include "api/result_folder.h"
#include "api/results/diff.h"
#include "data/random_feed.h"
#include "data/sample_options.h"
#include "graph/pending_model.h"
#include "report/pages.h"
#include "report/summary.h"

namespace onnxtune::api {
namespace {

void check_mutate_options(const MutateOptions& options) {
  tasks::validate(options.budget);
  if (options.output.empty())
    throw input_error("mutate needs a folder for the mutants; give @output");
  if (options.count < 1) throw input_error("@count must be at least 1");
  refuse_unread_samples(options.data, data::SampleUse::kScoring);
  if (!options.data.source.empty()) return;
  data::refuse_without_samples(options.data);
  if (tasks::has_limit(options.budget) || options.budget.confidence || !options.engines.empty())
    throw input_error("a budget and an engine are for running the mutants; give @data");
}

/// Made up even when there is data, so that the mutants do not depend on it.
std::optional<Tensors> validity_feed(const graph::Model& model) {
  try {
    return data::random_feed(model.graph.inputs, 0, data::kMadeUpSize);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// What decides the mutants' bytes.
Json mutate_identity(const MutateOptions& options, const diffing::DiffModel& original) {
  Json kinds = Json::array();
  for (const Mutation kind : options.kinds) kinds.push_back(to_string(kind));
  return {{"models", Json::array({original.hash})},
          {"mutants",
           {{"seed", options.common.seed.value_or(0)},
            {"count", options.count},
            {"kinds", kinds},
            {"at", options.at}}}};
}

MutateResult mutate_model(MutateOptions options, exec::Context& context) {
  const DiffSetup setup({.models = {{.path = options.model}},
                         .engines = options.engines,
                         .data = options.data,
                         .interface = options.interface,
                         .common = options.common},
                        context);
  options.data = setup.data_options();
  const diffing::DiffModel& original = setup.models().front();
  if (!original.model && original.kind == engine::ModelKind::kOnnx)
    throw input_error("{}: is a folder of graphs; name the one to mutate", original.name);
  if (!original.model) {
    throw input_error("{}: is {}, and only ONNX can be mutated", original.name,
                      describe(original.kind));
  }
  std::vector<fs::path> inputs = setup.files();
  std::optional<diffing::BridgedDataset> samples;
  if (!options.data.source.empty())
    inputs.append_range(samples
                            .emplace(options.data, setup.models(), context.seed(), context.executor,
                                     context.warnings)
                            .files());
  ResultFolder folder({options.output, reporting::kMutantsDocument,
                       mutate_identity(options, original), std::move(inputs), options.overwrite},
                      context);
  std::optional<diffing::MutantTrial> trial;
  if (samples)
    trial.emplace(original, setup.engines(), *samples,
                  tasks::task_hints(options.task, options.data, options.budget), context.executor,
                  context.warnings);

  MutateResult result{.model = {options.model, original.hash},
                      .seed = options.common.seed.value_or(0)};
  std::vector<results::Mutant>& mutants = result.mutants;
  context.executor.begin_stage("mutating", options.count);
  diffing::make_mutants(
      *original.model, validity_feed(*original.model), options, context.seed(),
      context.executor.deadline(), [&](const diffing::Mutant& mutant) {
        const std::string file = text("{:03}-{}.onnx", mutants.size() + 1, to_string(mutant.kind));
        folder.check_free(file);
        graph::PendingModel(mutant.model, folder.staging() / file, /*external_data=*/false)
            .commit();
        result.models.push_back(options.output / file);
        mutants.push_back(mutant_result(
            mutant, file, trial ? trial->judge(mutant.model) : diffing::MutantVerdict(),
            options.budget));
        context.executor.step();
      });
  if (mutants.empty())
    throw input_error("{}: no valid mutant of those kinds exists at those nodes", original.name);
  if (mutants.size() < options.count && options.at.empty())
    context.warnings.warn(
        text("the model has only {} of those kinds", counted(mutants.size(), "valid mutant")));

  if (samples) result.data = {options.data.source.path, samples->size(), samples->hash()};
  if (trial) add_totals(result, *trial, options.budget);
  finish_result(result, context);
  folder.commit(result, {{"manifest.csv", reporting::manifest_csv(reporting::read_back(result))}});
  result.summary = reporting::mutate_summary(result, options.output);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

MutateResult mutate(const MutateOptions& options) {
  api::check_mutate_options(options);
  return api::carry_out(options.common, {.when_stopped = "the same command carries on"},
                        std::bind_front(api::mutate_model, std::cref(options)));
}

}  // namespace onnxtune

#include "api/command.h"
#include "api/diff_setup.h"
#include "api/result_folder.h"
#include "data/random_feed.h"
#include "data/sample_options.h"
#include "graph/pending_model.h"
#include "report/mutate_record.h"

namespace onnxtune {
namespace {

void check_mutate_options(const MutateOptions& options) {
  validate(options.budget);
  if (options.output.empty())
    throw input_error("mutate needs a folder for the mutants; give @output");
  if (options.count < 1) throw input_error("@count must be at least 1");
  refuse_unread_samples(options.data, SampleUse::kScoring);
  if (!options.data.source.empty()) return;
  refuse_without_samples(options.data);
  if (has_limit(options.budget) || options.budget.confidence || !options.engines.empty())
    throw input_error("a budget and an engine are for running the mutants; give @data");
}

/// Made up even when there is data, so that the mutants do not depend on it.
std::optional<Tensors> validity_feed(const Model& model) {
  try {
    return random_feed(model.graph.inputs, 0, kMadeUpSize);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Result mutate_model(const MutateOptions& options, Context& context) {
  const DiffSetup setup({.models = {{.path = options.model}},
                         .engines = options.engines,
                         .data = options.data,
                         .interface = options.interface,
                         .common = options.common},
                        context);
  const DiffModel& original = setup.models().front();
  if (!original.model) {
    throw input_error("{}: is {}, and only ONNX can be mutated", original.name,
                      describe(original.kind));
  }
  std::vector<fs::path> inputs = setup.files();
  std::optional<BridgedDataset> samples;
  if (!options.data.source.empty())
    inputs.append_range(samples
                            .emplace(options.data, setup.models(), context.seed(), context.executor,
                                     context.warnings)
                            .files());
  ResultFolder folder({options.output, kManifestFile, kManifestFormat, kManifestVersion,
                       mutate_identity(options, original), std::move(inputs), options.overwrite},
                      context);
  std::optional<MutantTrial> trial;
  if (samples)
    trial.emplace(original, setup.engines(), *samples, options.budget, context.executor,
                  context.warnings);

  Result result;
  Json mutants = Json::array();
  context.executor.begin_stage("mutating", options.count);
  make_mutants(
      *original.model, validity_feed(*original.model), options, context.seed(),
      context.executor.deadline(), [&](const Mutant& mutant) {
        const std::string file = text("{:03}-{}.onnx", mutants.size() + 1, to_string(mutant.kind));
        folder.check_free(file);
        PendingModel(mutant.model, folder.staging() / file, /*external_data=*/false).commit();
        result.models.push_back(options.output / file);
        mutants.push_back(
            mutant_json(mutant, file, trial ? trial->judge(mutant.model) : MutantVerdict()));
        context.executor.step();
      });
  if (mutants.empty())
    throw input_error("{}: no valid mutant of those kinds exists at those nodes", original.name);
  if (mutants.size() < options.count && options.at.empty())
    context.warnings.warn(
        text("the model has only {} of those kinds", counted(mutants.size(), "valid mutant")));

  Json record = manifest_json(options, original, samples ? &*samples : nullptr,
                              trial ? &*trial : nullptr, std::move(mutants), context);
  folder.commit(record, {{"manifest.csv", manifest_csv(Json::parse(to_text(record)))}});
  result.json = to_text(record);
  result.summary = mutate_summary(record, options.output);
  return result;
}

}  // namespace

Result mutate(const MutateOptions& options) {
  check_mutate_options(options);
  return carry_out(options.common, {.when_stopped = "the same command carries on"},
                   std::bind_front(mutate_model, std::cref(options)));
}

}  // namespace onnxtune

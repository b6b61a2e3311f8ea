#include "api/command.h"
#include "api/diff_setup.h"
#include "api/result_folder.h"
#include "api/results/diff.h"
#include "data/random_feed.h"
#include "data/sample_options.h"
#include "diff/kernel_mutants.h"
#include "diff/turns.h"
#include "engine/compiled_file.h"
#include "engine/spec.h"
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
  diffing::chosen_kinds(options);
  const bool in_kernels = options.level == MutationLevel::kKernel;
  if (in_kernels && options.engines.size() > 1)
    throw input_error("@level kernel takes one @engine: the one that compiles the mutants");
  refuse_unread_samples(options.data, data::SampleUse::kScoring);
  if (!options.data.source.empty()) return;
  data::refuse_without_samples(options.data);
  if (tasks::has_limit(options.budget) || options.budget.confidence ||
      (!options.engines.empty() && !in_kernels))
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
Json mutate_identity(const MutateOptions& options, const DiffSetup& setup) {
  Json kinds = Json::array();
  for (const Mutation kind : options.kinds) kinds.push_back(to_string(kind));
  Json mutants{{"seed", options.common.seed.value_or(0)},
               {"count", options.count},
               {"kinds", kinds},
               {"at", options.at}};
  if (options.level == MutationLevel::kKernel)
    mutants["compiler"] = setup.engines().front().instance->traits().description;
  return {{"models", Json::array({setup.models().front().hash})}, {"mutants", mutants}};
}

/// Where the mutants go, and what judges them.
struct MutantWriter {
  const MutateOptions& options;
  exec::Context& context;
  const ResultFolder& folder;
  const diffing::MutantTrial* trial;  ///< Null without samples.
  MutateResult& result;

  /// `model` is what the trial judges, and `write` puts it at a path.
  template <typename Judged>
  results::Mutant& add(const diffing::Planted& fault, const Judged& model,
                       std::string_view extension,
                       const std::function<void(const fs::path&)>& write) const {
    const std::string file =
        text("{:03}-{}{}", result.mutants.size() + 1, to_string(fault.kind), extension);
    folder.check_free(file);
    write(folder.staging() / file);
    result.models.push_back(options.output / file);
    result.mutants.push_back(mutant_result(
        fault, file, trial ? trial->judge(model) : diffing::MutantVerdict(), options.budget));
    context.executor.step();
    return result.mutants.back();
  }
};

void write_graph_mutants(const graph::Model& original, const MutantWriter& out) {
  diffing::make_mutants(
      original, validity_feed(original), out.options, out.context.seed(),
      out.context.executor.deadline(), [&](const diffing::Mutant& mutant) {
        out.add(mutant, mutant.model, ".onnx", [&](const fs::path& path) {
          graph::PendingModel(mutant.model, path, /*external_data=*/false).commit();
        });
      });
}

void write_kernel_mutants(const diffing::KernelMutator& mutator, DiffSetup& setup,
                          const MutantWriter& out) {
  const diffing::DiffModel& original = setup.models().front();
  const diffing::DiffEngine& compiler = setup.engines().front();
  const Signature signature = engine::signature_of(*original.model);
  // They pass for the original, so that `run` can verify them against it.
  engine::CompiledModel compiled{
      spec_for_loading(engine::parse_engine_spec(compiler.spec)), compiler.instance->traits(),
      original.name, engine::compiled_model_hash(setup.sources().front()->file().hash, signature),
      signature};
  const auto take = [&](const diffing::KernelMutant& mutant) {
    compiled.contents = mutant.compiled;
    const auto write = [&](const fs::path& path) {
      write_atomically(path, compiled_file_contents(compiled));
    };
    out.add(mutant, mutator.as_model(mutant), ".compiled", write).kernel = {mutant.kernel,
                                                                            mutant.layers};
  };
  mutator.make_mutants(out.options, out.context.seed(), out.context.executor.deadline(), take);
}

MutateResult mutate_model(MutateOptions options, exec::Context& context) {
  const bool in_kernels = options.level == MutationLevel::kKernel;
  if (in_kernels && options.engines.empty() && options.common.engine.empty())
    options.engines = {"tvm"};
  DiffSetup setup({.models = {{.path = options.model}},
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
  std::optional<diffing::KernelMutator> mutator;
  if (in_kernels) mutator.emplace(original, setup.engines().front());
  std::vector<fs::path> inputs = setup.files();
  std::optional<diffing::BridgedDataset> samples;
  if (!options.data.source.empty())
    inputs.append_range(samples
                            .emplace(options.data, setup.models(), context.seed(), context.executor,
                                     context.warnings)
                            .files());
  ResultFolder folder({options.output, reporting::kMutantsDocument, mutate_identity(options, setup),
                       std::move(inputs), options.overwrite},
                      context);
  std::optional<diffing::MutantTrial> trial;
  if (samples)
    trial.emplace(original, setup.engines(), *samples,
                  tasks::task_hints(options.task, options.data, options.budget), context.executor,
                  context.warnings);

  MutateResult result{.model = {options.model, original.hash},
                      .seed = options.common.seed.value_or(0)};
  const std::vector<results::Mutant>& mutants = result.mutants;
  context.executor.begin_stage("mutating", options.count);
  const MutantWriter writer{options, context, folder, trial ? &*trial : nullptr, result};
  if (mutator) {
    write_kernel_mutants(*mutator, setup, writer);
  } else {
    write_graph_mutants(*original.model, writer);
  }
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

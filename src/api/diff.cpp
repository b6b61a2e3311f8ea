#include <cmath>

#include "api/alike_ranks.h"
#include "api/command.h"
#include "api/diff_setup.h"
#include "api/result_folder.h"
#include "api/results/diff.h"
#include "data/sample_options.h"
#include "data/test_data.h"
#include "graph/pending_model.h"
#include "report/pages.h"
#include "report/summary.h"
#include "tasks/label_check.h"

namespace onnxtune::api {
namespace {

constexpr size_t kMostRepeats = 1'000'000;

void check_diff_options(const DiffOptions& options) {
  tasks::validate(options.budget);
  if (const double db = options.layers.min_sqnr.value_or(0);
      db < 0 || db > stats::kExactDb || std::isnan(db))
    throw input_error("@layer-sqnr must be from 0 to 300 (dB)");
  if (options.models.empty()) throw input_error("diff needs a model");
  if (options.repeat < 1 || options.repeat > kMostRepeats)
    throw input_error("@repeat must be from 1 to {}", kMostRepeats);
  if (options.layers.samples < 1) throw input_error("@layer-samples must be at least 1");
  if (!options.layers.enabled && !options.layers.reduce &&
      (options.layers.min_sqnr || options.layers.samples != LayerOptions().samples))
    throw input_error("@layer-sqnr and @layer-samples are for @layers; give that too");
  refuse_unread_samples(options.data, data::SampleUse::kScoring);
  if (options.layers.reduce && options.output.empty())
    throw input_error("@reduce needs a folder for the sub-model; give @output");
}

std::vector<diffing::MatrixCell> run_matrix(const DiffSetup& setup,
                                            const diffing::BridgedDataset& samples, size_t repeat,
                                            exec::Context& context) {
  std::vector<diffing::MatrixCell> cells;
  for (size_t model = 0; model < setup.models().size(); ++model) {
    for (const diffing::DiffEngine& engine : setup.engines())
      cells.push_back(
          run_cell(setup.models()[model], model, engine, samples, repeat, context.executor));
  }
  time_cells(cells, samples, context.executor, context.warnings);
  return cells;
}

/// Each cell that ran against the first of them, or against all before it.
std::vector<PairFindings> compare_matrix(const std::vector<diffing::MatrixCell>& cells,
                                         const diffing::BridgedDataset& samples,
                                         const DiffOptions& options, exec::Context& context) {
  const diffing::Judging judging{tasks::task_hints(options.task, options.data, options.budget)};
  std::vector<PairFindings> pairs;
  for (size_t first = 0; first < cells.size() && (options.all_pairs || pairs.empty()); ++first) {
    for (size_t second = first + 1; second < cells.size() && cells[first].ran(); ++second) {
      if (!cells[second].ran()) continue;
      PairFindings& pair = pairs.emplace_back(
          compare_cells(cells[first], cells[second], samples, judging, context.executor));
      if (tasks::is_gate(options.budget))
        pair.budget = pair.agreement.with_defaults(options.budget);
      warn_of_labels(pair.agreement.task, context.warnings);
    }
  }
  return pairs;
}

void write_reduction(const diffing::Reduction& reduction, bool one_model, const fs::path& folder) {
  graph::PendingModel(reduction.second, folder / kReducedModel, /*external_data=*/false).commit();
  if (!one_model)
    graph::PendingModel(reduction.first, folder / kReducedReference, /*external_data=*/false)
        .commit();
  data::write_test_set(folder, engine::signature_of(reduction.second), reduction.feed,
                       reduction.expected);
}

DiffResult diff_models(const DiffOptions& given, exec::Context& context) {
  check_diff_options(given);
  const DiffSetup setup(given, context);
  DiffOptions options = given;  // The result repeats `given`, which names no file of a cache.
  options.data = setup.data_options();
  Json models;
  for (const diffing::DiffModel& model : setup.models()) models.push_back(model.hash);
  std::vector<const engine::Engine*> engines;
  for (const diffing::DiffEngine& engine : setup.engines())
    engines.push_back(engine.instance.get());
  require_alike_ranks(context, models, engines);
  const auto takes_first = [&](const diffing::DiffEngine& engine) {
    return engine.may_take(setup.models().front());
  };
  if (options.models.size() == 1 && options.repeat == 1 &&
      std::ranges::count_if(setup.engines(), takes_first) < 2)
    throw input_error(
        "there is nothing to compare; give a second model, a second @engine that takes this one, "
        "or @repeat");
  const diffing::BridgedDataset samples(options.data, setup.models(), context.seed(),
                                        context.executor, context.warnings);
  std::optional<ResultFolder> folder;
  if (!options.output.empty() && context.executor.team().leads()) {
    std::vector<fs::path> inputs = setup.files();
    inputs.append_range(samples.files());
    folder.emplace(ResultFolder::Request{options.output,
                                         reporting::kDiffDocument,
                                         {{"models", models}, {"samples", samples.hash()}},
                                         std::move(inputs),
                                         options.overwrite},
                   context);
    folder->check_free(reporting::kPageFile);
  }

  const std::vector<diffing::MatrixCell> cells =
      run_matrix(setup, samples, options.repeat, context);
  std::vector<PairFindings> pairs = compare_matrix(cells, samples, options, context);
  for (size_t i = 0; i < pairs.size() && (options.layers.enabled || options.layers.reduce); ++i) {
    const diffing::Agreement& agreement = pairs[i].agreement;
    const diffing::Localisation& found =
        pairs[i].layers.emplace(localise(agreement, samples, options.layers, context.executor));
    if (found.reduction && folder) {
      write_reduction(*found.reduction,
                      agreement.first->model->hash == agreement.second->model->hash,
                      folder->staging() / reduced_folder(i));
    }
  }

  if (!context.executor.team().leads()) return {};
  DiffResult result =
      diff_result({given, setup.models(), setup.engines(), samples, cells, pairs}, context);
  finish_result(result, context);
  if (folder) folder->commit(result, reporting::draw_diff(reporting::read_back(result)));
  result.summary = reporting::diff_summary(result, options.output);
  return result;
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

DiffResult diff(const DiffOptions& options) {
  std::string advice = options.output.empty() ? text("with @output, the work is kept for resuming")
                                              : "the same command carries on";
  return api::carry_out(options.common, {options.mpi, advice},
                        std::bind_front(api::diff_models, std::cref(options)));
}

}  // namespace onnxtune

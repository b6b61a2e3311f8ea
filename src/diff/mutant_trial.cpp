#include "diff/mutant_trial.h"

#include <array>

#include "graph/save.h"
#include "tasks/label_check.h"

namespace onnxtune::diffing {

std::string_view to_string(Fate fate) {
  return std::array{"caught", "survived", "crashed"}.at(std::to_underlying(fate));
}

MutantTrial::MutantTrial(const DiffModel& original, std::span<const DiffEngine> engines,
                         const BridgedDataset& samples, const tasks::TaskHints& hints,
                         exec::Executor& executor, exec::Warnings& warnings)
    : samples_(&samples), executor_(&executor), judging_{hints, tasks::AtChance::kRefused} {
  std::vector<std::string> failures;
  for (const DiffEngine& engine : engines) {
    MatrixCell cell = run_cell(original, 0, engine, samples, 1, executor);
    cell.session.reset();
    if (cell.ran()) {
      originals_.push_back(std::move(cell));
    } else {
      failures.push_back(text("{}: {}{}", cell.name(), cell.error, cell.skipped));
    }
  }
  if (originals_.empty()) throw engine_error("{}", failures.front());
  for (const std::string& failure : failures) warnings.warn("left out " + failure);

  baseline_ = std::make_unique<Agreement>(
      compare_cells(originals_[0], originals_[0], samples, judging_, executor));
  judging_.hints.budget = baseline_->with_defaults(hints.budget);
  const Agreement& itself = *baseline_;
  warn_of_labels(itself.task, warnings);
  if (!itself.keeps(budget())) {
    throw input_error(
        "{} cannot prove that even the original keeps the budget; give more, or leave out "
        "@confidence",
        counted(samples.size(), "sample"));
  }
  for (const MatrixCell& cell : originals_)
    agrees_with_first_.push_back(agree(originals_[0], cell));
}

bool MutantTrial::agree(const MatrixCell& first, const MatrixCell& second) const {
  return &first == &second ||
         compare_cells(first, second, *samples_, judging_, *executor_).keeps(budget());
}

MutantVerdict MutantTrial::judge(const graph::Model& mutant) const {
  DiffModel model = *originals_.front().model;
  model.hash = fingerprint(mutant);
  model.model = &mutant;
  model.load = [&](const engine::Engine& on, int threads) { return on.load(mutant, threads); };
  model.is_mutant = true;
  return judge(model);
}

MatrixCell MutantTrial::run(const DiffModel& mutant, const DiffEngine& engine) const {
  MatrixCell cell{.model = &mutant, .engine = &engine};
  const std::array key{"crashed/" + cell.key(*samples_)};
  if (const Json error = executor_->recall(key).front(); error.is_string()) {
    cell.error = error;
    return cell;
  }
  cell = run_cell(mutant, 0, engine, *samples_, 1, *executor_);
  cell.session.reset();
  // A hang takes long to repeat. A lost worker may be no fault of the mutant's, and gets another
  // try.
  if (!cell.ran() && !cell.engine_is_down) executor_->keep(key.front(), cell.error);
  return cell;
}

MutantVerdict MutantTrial::judge(const DiffModel& mutant) const {
  MutantVerdict verdict;
  std::vector<MatrixCell> cells;
  for (const MatrixCell& original : originals_) {
    const MatrixCell& cell = cells.emplace_back(run(mutant, *original.engine));
    MutantRun& run = verdict.runs.emplace_back(original.engine->name, Fate::kCrashed, cell.error);
    if (cell.ran()) {
      const Agreement agreement = compare_cells(original, cell, *samples_, judging_, *executor_);
      run.fate = agreement.keeps(budget()) ? Fate::kSurvived : Fate::kCaught;
      run.changes_output = agreement.worst_noise() > kSameNoise;
      run.fidelity = agreement.fidelity;
    }
    const bool comparable =
        cell.ran() && cells.front().ran() && agrees_with_first_[cells.size() - 1];
    verdict.engines_differ = verdict.engines_differ || run.fate != verdict.runs.front().fate ||
                             (comparable && !agree(cells.front(), cell));
  }
  return verdict;
}

}  // namespace onnxtune::diffing

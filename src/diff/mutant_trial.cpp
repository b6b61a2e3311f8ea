#include "diff/mutant_trial.h"

#include <array>

#include "graph/save.h"

namespace onnxtune {

std::string_view to_string(Fate fate) {
  return std::array{"caught", "survived", "crashed"}.at(std::to_underlying(fate));
}

MutantTrial::MutantTrial(const Contender& original, std::span<const Venue> venues,
                         const SharedSamples& samples, const Budget& budget, Context& context)
    : samples_(&samples), context_(&context), budget_(budget) {
  std::vector<std::string> failures;
  for (const Venue& venue : venues) {
    MatrixCell cell = run_cell(original, 0, venue, samples, 1, context);
    cell.session.reset();
    if (cell.ran()) {
      originals_.push_back(std::move(cell));
    } else {
      failures.push_back(text("{}: {}{}", cell.name(), cell.error, cell.skipped));
    }
  }
  if (originals_.empty()) throw engine_error("{}", failures.front());
  for (const std::string& failure : failures) context.warnings.warn("left out " + failure);

  budget_ = compare_cells(originals_[0], originals_[0], samples, budget, context).settled(budget);
  baseline_ = std::make_unique<Agreement>(
      compare_cells(originals_[0], originals_[0], samples, budget_, context));
  const Agreement& itself = *baseline_;
  if (!itself.label_problem.empty())
    context.warnings.warn("the labels are not used: " + itself.label_problem);
  if (!itself.keeps(budget_)) {
    throw input_error(
        "{} cannot prove that even the original keeps the budget; give more, or leave out "
        "--confidence",
        counted(samples.size(), "sample"));
  }
  for (const MatrixCell& cell : originals_)
    agrees_with_first_.push_back(agree(originals_[0], cell));
}

bool MutantTrial::agree(const MatrixCell& first, const MatrixCell& second) const {
  return &first == &second ||
         compare_cells(first, second, *samples_, budget_, *context_).keeps(budget_);
}

MutantVerdict MutantTrial::judge(const Model& mutant) const {
  Contender contender = *originals_.front().model;
  contender.hash = fingerprint(mutant);
  contender.model = &mutant;
  contender.load = [&](const Engine& engine, int threads) { return engine.load(mutant, threads); };
  contender.is_mutant = true;

  MutantVerdict verdict;
  std::vector<MatrixCell> cells;
  for (const MatrixCell& original : originals_) {
    MatrixCell& cell =
        cells.emplace_back(run_cell(contender, 0, *original.venue, *samples_, 1, *context_));
    cell.session.reset();
    MutantRun& run = verdict.runs.emplace_back(original.venue->name, Fate::kCrashed, cell.error);
    if (cell.ran()) {
      const Agreement agreement = compare_cells(original, cell, *samples_, budget_, *context_);
      run.fate = agreement.keeps(budget_) ? Fate::kSurvived : Fate::kCaught;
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

}  // namespace onnxtune

#pragma once

#include "api/results/parts.h"
#include "diff/localise.h"
#include "diff/mutant_trial.h"
#include "diff/mutants.h"

// Builds the results of `diff` and `mutate`.

namespace onnxtune {

constexpr const char* kReducedModel = "model.onnx";
constexpr const char* kReducedReference = "reference.onnx";
fs::path reduced_folder(size_t comparison);

struct PairFindings {
  Agreement agreement;
  std::optional<Budget> budget;  ///< With its defaults.
  std::optional<Localisation> layers;

  bool breaks_budget() const { return budget && !agreement.keeps(*budget); }
};

struct FinishedDiff {
  const DiffOptions& options;
  std::span<const DiffModel> models;
  std::span<const DiffEngine> engines;
  const BridgedDataset& samples;
  std::span<const MatrixCell> cells;
  std::span<const PairFindings> pairs;
};

DiffResult diff_result(const FinishedDiff& diff, const Context& context);

results::Engine engine_result(const DiffEngine& engine);

/// Adds what --layers and --reduce found. `reduced` is the folder of the sub-model, if there is
/// one.
void add_layers(results::Comparison& pair, const Localisation& found, const Agreement& agreement,
                const BridgedDataset& samples, const fs::path& reduced);

results::Mutant mutant_result(const Mutant& mutant, const fs::path& file,
                              const MutantVerdict& verdict);

/// Adds the budget, and how the result's mutants fared on each engine.
void add_totals(MutateResult& result, const MutantTrial& trial, const Budget& given);

}  // namespace onnxtune

#pragma once

#include "api/results/parts.h"
#include "diff/localise.h"
#include "diff/mutant_trial.h"
#include "diff/mutants.h"

// Builds the results of `diff` and `mutate`.

namespace onnxtune::api {

constexpr const char* kReducedModel = "model.onnx";
constexpr const char* kReducedReference = "reference.onnx";
fs::path reduced_folder(size_t comparison);

struct PairFindings {
  diffing::Agreement agreement;
  std::optional<Budget> budget;  ///< With its defaults.
  std::optional<diffing::Localisation> layers;

  bool breaks_budget() const { return budget && !agreement.keeps(*budget); }
};

struct FinishedDiff {
  const DiffOptions& options;
  std::span<const diffing::DiffModel> models;
  std::span<const diffing::DiffEngine> engines;
  const diffing::BridgedDataset& samples;
  std::span<const diffing::MatrixCell> cells;
  std::span<const PairFindings> pairs;
};

DiffResult diff_result(const FinishedDiff& diff, const exec::Context& context);

results::Engine engine_result(const diffing::DiffEngine& engine);

/// Adds what --layers and --reduce found. `reduced` is the folder of the sub-model, if there is
/// one.
void add_layers(results::Comparison& pair, const diffing::Localisation& found,
                const diffing::Agreement& agreement, const diffing::BridgedDataset& samples,
                const fs::path& reduced);

results::Mutant mutant_result(const diffing::Planted& mutant, const fs::path& file,
                              const diffing::MutantVerdict& verdict, const Budget& budget);

/// Adds the budget, and how the result's mutants fared on each engine.
void add_totals(MutateResult& result, const diffing::MutantTrial& trial, const Budget& given);

}  // namespace onnxtune::api

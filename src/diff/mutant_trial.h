#pragma once

#include "diff/agreement.h"
#include "exec/executor.h"
#include "exec/warnings.h"

namespace onnxtune::diffing {

enum class Fate : std::uint8_t { kCaught, kSurvived, kCrashed };

std::string_view to_string(Fate fate);

/// A mutant against its original, on one engine.
struct MutantRun {
  std::string engine;
  Fate fate = Fate::kCrashed;
  std::string error;
  bool changes_output = false;
  std::optional<tasks::Fidelity> fidelity;
};

struct MutantVerdict {
  std::vector<MutantRun> runs;
  /// In the mutant's fate; or in its results, beyond the budget, though not in the original's.
  bool engines_differ = false;
};

/// The original on each engine, for mutants to be held against.
class MutantTrial {
 public:
  /// An engine that cannot run the original is left out, with a warning. Throws EngineError if that
  /// leaves none. The arguments must outlive it.
  MutantTrial(const DiffModel& original, std::span<const DiffEngine> engines,
              const BridgedDataset& samples, const tasks::TaskHints& hints,
              exec::Executor& executor, exec::Warnings& warnings);

  /// The original against itself.
  const Agreement& baseline() const { return *baseline_; }
  /// With its defaults.
  const Budget& budget() const { return judging_.hints.budget; }
  const std::vector<MatrixCell>& originals() const { return originals_; }

  MutantVerdict judge(const graph::Model& mutant) const;
  MutantVerdict judge(const DiffModel& mutant) const;

 private:
  MatrixCell run(const DiffModel& mutant, const DiffEngine& engine) const;
  bool agree(const MatrixCell& first, const MatrixCell& second) const;

  const BridgedDataset* samples_;
  exec::Executor* executor_;
  Judging judging_;
  std::unique_ptr<Agreement> baseline_;
  std::vector<MatrixCell> originals_;
  std::vector<bool> agrees_with_first_;
};

}  // namespace onnxtune::diffing

#pragma once

#include "diff/matrix.h"
#include "diff/output_bridge.h"
#include "exec/executor.h"
#include "tasks/answers.h"
#include "tasks/criteria.h"
#include "tasks/difference.h"

namespace onnxtune::diffing {

/// Outputs with less noise than this, 120 dB, are the same but for the order of float arithmetic.
constexpr double kSameNoise = 1e-12;

/// Means over answers.
struct RankAgreement {
  double top5 = 0;  ///< The first side's answer is among the second's best five.
  double kendall_tau = 0;
  double jaccard = 0;
  double rank_biased_overlap = 0;
};

struct SampleAgreement {
  bool agrees = true;
  double noise = 0;  ///< Over the signal, in the worst output.
  double largest = 0;
  std::optional<tasks::Answer> answer;  ///< The first that changed, or else the first.
};

/// How the results of one cell compare with another's, on all samples.
struct Agreement {
  const MatrixCell* first = nullptr;
  const MatrixCell* second = nullptr;
  OutputBridge bridge;
  tasks::Task task;  ///< Its outputs are the bridge's pairs, as the first model declares them.
  tasks::Scores scores;
  tasks::Fidelity fidelity;
  std::optional<RankAgreement> ranks;
  std::vector<tasks::Difference> outputs;  ///< For each pair.
  std::vector<SampleAgreement> samples;
  std::optional<stats::Interval> latency_ratio;

  /// Of both sides, as the bridge gives them.
  std::pair<Tensors, Tensors> outputs_for(size_t sample) const;
  /// By its noise.
  size_t worst_sample() const;
  double worst_noise() const;
  /// The budget with its defaults. Throws InputError if it cannot be measured here.
  Budget with_defaults(const Budget& budget) const;
  tasks::Criteria criteria(const Budget& budget) const {
    return {budget, task, first->model->name};
  }
  tasks::Verdict verdict(const Budget& budget) const;
  /// As the end of a sentence about the second cell; empty if it keeps the budget.
  std::string breach(const Budget& budget) const;
  bool keeps(const Budget& budget) const { return breach(budget).empty(); }
};

struct Judging {
  tasks::TaskHints hints;
  tasks::AtChance at_chance =
      tasks::is_gate(hints.budget) ? tasks::AtChance::kRefused : tasks::AtChance::kReported;
  bool expects_equality = true;  ///< See Task.
};

/// Both cells must have run. A sample disagrees if an answer or an id changes, or if it alone
/// breaks the budget's SQNR or cosine; with neither, 30 dB, unless the answers are the only output.
/// Throws InputError if no output can be compared. A budget that is not empty makes it a gate.
Agreement compare_cells(const MatrixCell& first, const MatrixCell& second,
                        const BridgedDataset& samples, const Judging& judging,
                        exec::Executor& executor);

}  // namespace onnxtune::diffing

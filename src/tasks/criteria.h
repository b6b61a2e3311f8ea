#pragma once

#include "tasks/budget.h"
#include "tasks/scorer.h"

namespace onnxtune::tasks {

/// The budget, with the limit that suits the task if it has none.
Budget with_default_limit(Budget budget, const Task& task);

/// The default limits on the outputs that a budget does not cover.
struct Guards {
  std::optional<double> min_sqnr;                         ///< On the side outputs.
  std::optional<double> min_unchanged;                    ///< On the share of ids.
  std::vector<std::pair<const Metric*, double>> further;  ///< Lower limits on other metrics.
};

/// A budget as it applies to one task. It is all that a search, or a gate, knows of metrics.
class Criteria {
 public:
  /// Throws InputError, naming `model`, for a limit that cannot be measured on it.
  Criteria(const Budget& budget, const Task& task, const std::string& model);

  /// With its default limit.
  const Budget& budget() const { return budget_; }
  const Guards& guards() const { return guards_; }
  double confidence() const { return budget_.confidence.value_or(kDefaultConfidence); }
  /// Whether every limit that the user set is about answers.
  bool limits_only_answers() const { return coverage_ == Coverage::kAnswers; }

  /// By the limits and the guards.
  Verdict judge(const Fidelity& fidelity) const;
  /// How a model that failed did so, as the end of a sentence about it.
  std::string describe_failure(const Fidelity& fidelity) const;
  /// With the guards that the user may not know of.
  std::string describe_limits() const;
  /// The fewest samples like `seen` on which a flawless model is certified. SIZE_MAX if no number
  /// is enough, as for 100% agreement.
  size_t samples_needed(const SampleCount& seen) const;

  /// The one figure by which layers and plans are ranked. It roughly adds up over layers.
  const Metric& ranking() const { return *ranking_; }
  /// The share of the budget that a model with these scores should use on `held_out` new samples.
  double budget_use(const Scores& scores, size_t held_out) const;
  /// The power of the ranking's error that this share grows as.
  double growth() const { return growth_; }
  /// Whether more samples would hardly move it.
  bool has_converged(const Scores& scores) const;
  /// Whether a few samples can give a rough idea of it.
  bool allows_first_look() const;
  /// How many of the closest of that many calls decide it; nothing if all samples matter alike.
  std::optional<size_t> calls_at_risk(size_t calls) const;

 private:
  struct Limit {
    const Metric* metric;
    double value;
    bool is_guard = false;

    Verdict judge(const Fidelity& fidelity) const;
  };

  void add_guards(const Task& task);

  Budget budget_;
  std::shared_ptr<const Metric> own_;
  std::vector<Limit> limits_;
  Guards guards_;
  Coverage coverage_ = Coverage::kAnswers;
  double growth_ = 0;
  const Metric* ranking_ = nullptr;
};

/// What is left of a model that is of no use, as in "keeps 3 dB"; empty for any other.
std::string describe_ruin(const Scorer& scorer, const Scores& scores, bool made_up);

/// Below this SQNR, a model is taken to be ruined.
constexpr double kRuinedDb = 20;

}  // namespace onnxtune::tasks

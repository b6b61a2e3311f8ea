#include <algorithm>
#include <cmath>

#include "tasks/directions.h"
#include "tasks/flips.h"
#include "tasks/set_metric.h"

// The metrics of a classifier.

namespace onnxtune::tasks {
namespace {

constexpr double kRightOrWrongPerFlip = 0.5;

constexpr MetricTraits kCountsFlips{.coverage = Coverage::kAnswers, .growth = 0.5};

struct AnswerCounts {
  size_t answers = 0;
  size_t flips = 0;
  size_t float_correct = 0;
  size_t lost = 0;    ///< Answers that the reference has right and this model has not.
  size_t gained = 0;  ///< The reverse.

  explicit AnswerCounts(StatsList stats) {
    for (const Answer& answer : all_answers(stats)) {
      ++answers;
      float_correct += answer.label == answer.float_class ? 1 : 0;
      if (answer.agrees()) continue;
      ++flips;
      lost += answer.label == answer.float_class ? 1 : 0;
      gained += answer.label == answer.top_class ? 1 : 0;
    }
  }

  double share(size_t count) const {
    return static_cast<double>(count) / static_cast<double>(answers);
  }
  double net_loss() const {
    return (static_cast<double>(lost) - static_cast<double>(gained)) / static_cast<double>(answers);
  }
};

size_t held_out_answers(StatsList stats, const Outlook& outlook) {
  return std::max<size_t>(1, AnswerCounts(stats).answers * outlook.held_out / stats.size());
}

size_t samples_for_rate(double rate, double confidence, const SampleCount& seen) {
  const size_t answers = stats::flawless_trials_needed(rate, confidence);
  if (answers == SIZE_MAX || seen.rows == 0) return answers;
  const double each = static_cast<double>(seen.rows) / static_cast<double>(seen.samples);
  return static_cast<size_t>(std::ceil(static_cast<double>(answers) / each));
}

struct TopAgreement : AnswerMetric {
  TopAgreement() : AnswerMetric(agreement_info(), kCountsFlips) {}

  const Metric& for_limit(const Task& task, const std::string& model) const override {
    if (!task.classifier.output && !task.ids.empty()) return Metrics::at(MetricId::kIdAgreement);
    return AnswerMetric::for_limit(task, model);
  }

  double reduce(StatsList stats) const override {
    const AnswerCounts counts(stats);
    return 1 - counts.share(counts.flips);
  }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    const AnswerCounts counts(stats);
    return stats::proportion_interval(counts.answers - counts.flips, counts.answers, confidence);
  }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    return expected_flip_rate(all_answers(stats)) /
           safe_flip_rate(1 - outlook.limit, outlook.confidence, held_out_answers(stats, outlook));
  }

  size_t samples_needed(double limit, double confidence, const SampleCount& seen) const override {
    return samples_for_rate(1 - limit, confidence, seen);
  }

  std::optional<double> share_at_risk(double limit) const override { return 1 - limit; }
};

struct AccuracyDrop : AnswerMetric {
  AccuracyDrop()
      : AnswerMetric(
            {"accuracy_drop", "accuracy drop", Unit::kShare, Better::kLower, "max-accuracy-drop",
             "1%", "Top-1 accuracy lost, in points; needs labels", 1, "accuracy"},
            kCountsFlips) {}

  bool applies(const Task& task) const override { return task.labelled && task.classifier.output; }

  const Metric& for_limit(const Task& task, const std::string& model) const override {
    if (task.detector || task.positions || task.embedding)
      throw unmeasured_drop(task, info(), model);
    if (task.labelled || !task.classifier.output) return AnswerMetric::for_limit(task, model);
    const std::string& problem = task.label_problem.reason;
    if (problem.empty()) throw input_error("a limit on accuracy needs labels; give @labels");
    throw input_error("a limit on accuracy cannot use these labels: {}", problem);
  }

  double reduce(StatsList stats) const override { return AnswerCounts(stats).net_loss(); }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    const AnswerCounts counts(stats);
    return stats::paired_interval(counts.lost, counts.gained, counts.answers, confidence);
  }

  std::map<std::string, double> details(StatsList stats) const override {
    const AnswerCounts counts(stats);
    return {{"accuracy", counts.share(counts.float_correct + counts.gained - counts.lost)},
            {"reference_accuracy", counts.share(counts.float_correct)}};
  }

  std::optional<stats::Interval> own_figure(StatsList stats, double confidence) const override {
    const AnswerCounts counts(stats);
    return stats::proportion_interval(counts.float_correct + counts.gained - counts.lost,
                                      counts.answers, confidence);
  }

  std::vector<ClassFigure> by_class(StatsList stats, const Task& task) const override {
    std::map<int64_t, ClassFigure> sums;
    for (const Answer& answer : all_answers(stats)) {
      if (!answer.label || answer.is_set) continue;
      ClassFigure& sum = sums[*answer.label];
      ++sum.count;
      sum.reference += answer.label == answer.float_class ? 1 : 0;
      sum.value += answer.label == answer.top_class ? 1 : 0;
    }
    std::vector<ClassFigure> classes;
    for (const auto& [label, sum] : sums) {
      const auto count = static_cast<double>(sum.count);
      classes.push_back(
          {task.class_name(label), sum.count, sum.reference / count, sum.value / count});
    }
    return classes;
  }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    const AnswerCounts counts(stats);
    const size_t answers = held_out_answers(stats, outlook);
    const double flip_rate = expected_flip_rate(all_answers(stats));
    const double seen = counts.net_loss();
    // What was seen counts for half, unless it is too much to be chance.
    const double beyond_chance =
        seen - 2 * std::sqrt(flip_rate / static_cast<double>(counts.answers));
    const double drop = std::max(
        beyond_chance, (kNetLossPerFlip * flip_rate + std::clamp(seen, 0.0, flip_rate)) / 2);
    // With so few flips, luck decides as much as the true drop does.
    const double luck = std::sqrt(kRightOrWrongPerFlip * flip_rate / static_cast<double>(answers));
    return (drop + luck) / allowed_flip_rate(outlook.limit, outlook.confidence, answers);
  }

  size_t samples_needed(double limit, double confidence, const SampleCount& seen) const override {
    return samples_for_rate(limit, confidence, seen);
  }

  std::optional<double> share_at_risk(double limit) const override {
    return limit / kNetLossPerFlip;
  }
};

/// Plans are ranked by it, since top-1 is too coarse for that.
struct Divergence : AnswerMetric {
  Divergence() : AnswerMetric(divergence_info()) {}

  double reduce(StatsList stats) const override { return mean(stats, &Answer::divergence); }

  std::vector<Tensors> directions(const Task& task,
                                  std::span<const Tensors> references) const override {
    return divergence_directions(task, references);
  }
};

struct Dissimilarity : AnswerMetric {
  Dissimilarity()
      : AnswerMetric({"dissimilarity", "dissimilarity", Unit::kNumber, Better::kLower}) {}

  double reduce(StatsList stats) const override { return mean(stats, &Answer::dissimilarity); }
};

const Metrics::Add<TopAgreement> agreement_metric(MetricId::kAgreement);
const Metrics::Add<AccuracyDrop> accuracy_metric(MetricId::kAccuracyDrop);
const Metrics::Add<Divergence> divergence_metric(MetricId::kDivergence);
const Metrics::Add<Dissimilarity> dissimilarity_metric(MetricId::kDissimilarity);

}  // namespace
}  // namespace onnxtune::tasks

#include "tasks/answers.h"

namespace onnxtune::tasks {
namespace {

/// The mean KL divergence of an answer's distribution from the reference's, in nats.
struct Kl : AnswerMetric {
  Kl() : AnswerMetric(kl_info(), {.coverage = Coverage::kAnswers, .always_reported = false}) {}

  const Metric& for_limit(const Task& task, const std::string& model) const override {
    const Metric& metric = AnswerMetric::for_limit(task, model);
    if (task.classifier.gives_probabilities || !task.classifier.has_flat_softmax) return metric;
    throw input_error(
        "{}: its rows are neither probabilities nor logits, as their softmax is nearly flat, so "
        "any model would keep @max-kl; use @min-cosine or @min-sqnr",
        model);
  }

  double reduce(StatsList stats) const override { return mean(stats, &Answer::divergence); }

  /// The answers of one sample may move together, so it is samples that are drawn again.
  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    std::vector<double> sums;
    std::vector<double> counts;
    for (const Stats* sample : stats) {
      counts.push_back(static_cast<double>(sample->rows<Answer>().size()));
      sums.push_back(counts.back() * reduce({&sample, 1}));
    }
    return stats::ratio_interval(sums, counts, confidence);
  }
};

const Metrics::Add<Kl> kl_metric(MetricId::kKl);

}  // namespace
}  // namespace onnxtune::tasks

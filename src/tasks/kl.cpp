#include "tasks/answers.h"

namespace onnxtune::tasks {
namespace {

/// The mean KL divergence of an answer's distribution from the reference's, in nats.
struct Kl : AnswerMetric {
  Kl()
      : AnswerMetric({"kl", "KL", Unit::kNumber, Better::kLower, "max-kl", "0.02",
                      "Mean KL divergence of the class scores, in nats", /*largest_limit=*/100},
                     {.coverage = Coverage::kAnswers, .always_reported = false}) {}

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

#pragma once

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// The sum over samples of the first Share in that table.
Share pooled_share(StatsList stats, size_t table = 0);

/// The share of many things in each sample, such as boxes or pixels, that are unchanged. The first
/// table of its Stats has a Share for each part of the outputs, and the worst part counts.
class ShareMetric : public Metric {
 public:
  explicit ShareMetric(MetricInfo info, bool slow = false)
      : Metric(std::move(info), {.coverage = Coverage::kAnswers, .growth = 0.5, .slow = slow}) {}

  double reduce(StatsList stats) const override;
  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override;
  double forecast(StatsList stats, const Outlook& outlook) const override;
  /// The samples that each effective one takes.
  std::optional<double> span(StatsList stats) const override;
  size_t samples_needed(double limit, double confidence, const SampleCount& seen) const override;
};

}  // namespace onnxtune::tasks

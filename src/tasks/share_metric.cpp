#include "tasks/share_metric.h"

#include <cmath>

namespace onnxtune::tasks {
namespace {

/// Of each part that has anything to change.
std::vector<stats::ShareEstimate> changed_shares(StatsList stats) {
  std::vector<stats::ShareEstimate> all;
  for (size_t part = 0; part < stats[0]->rows<Share>().size(); ++part) {
    std::vector<double> changed;
    std::vector<double> totals;
    for (const Stats* sample : stats) {
      changed.push_back(sample->rows<Share>()[part].changed);
      totals.push_back(sample->rows<Share>()[part].total);
    }
    if (std::ranges::max(totals) > 0) all.push_back(stats::estimate_share(changed, totals));
  }
  return all;
}

}  // namespace

Share pooled_share(StatsList stats, size_t table) {
  Share sum;
  for (const Stats* sample : stats) {
    sum.changed += sample->rows<Share>(table)[0].changed;
    sum.total += sample->rows<Share>(table)[0].total;
  }
  return sum;
}

double ShareMetric::reduce(StatsList stats) const {
  double worst = 0;
  for (const stats::ShareEstimate& part : changed_shares(stats))
    worst = std::max(worst, part.share);
  return 1 - worst;
}

std::optional<stats::Interval> ShareMetric::interval(StatsList stats, double confidence) const {
  const std::vector<stats::ShareEstimate> parts = changed_shares(stats);
  stats::Interval worst{1, parts.empty() ? 0.0 : 1.0, 1};
  for (const stats::ShareEstimate& part : parts) {
    const stats::Interval changed = share_interval(part, confidence);
    worst = lower_of(worst, {1 - changed.estimate, 1 - changed.high, 1 - changed.low});
  }
  return worst;
}

double ShareMetric::forecast(StatsList stats, const Outlook& outlook) const {
  const double more = static_cast<double>(outlook.held_out) / static_cast<double>(stats.size());
  double use = 0;
  for (const auto& [share, error, samples] : changed_shares(stats)) {
    double expected = share + error * std::sqrt(1 + 1 / more);
    double allowed = 1 - outlook.limit;
    const double tested = std::max(samples * more, 2.0);
    // If not even a flawless model could be certified, the result is an estimate.
    if (const std::optional<double> confidence = outlook.confidence;
        confidence && allowed > stats::unseen_rate(tested, *confidence)) {
      expected += stats::student_quantile(*confidence, tested - 1) * error / std::sqrt(more);
      allowed -= stats::unseen_rate(tested, *confidence);
    }
    use = std::max(use, share_used(expected, allowed));
  }
  return use;
}

std::optional<double> ShareMetric::span(StatsList stats) const {
  double most = 1;
  for (const stats::ShareEstimate& part : changed_shares(stats))
    most = std::max(most, static_cast<double>(stats.size()) / part.samples);
  return most;
}

size_t ShareMetric::samples_needed(double limit, double confidence, const SampleCount& seen) const {
  const size_t effective = stats::flawless_trials_needed(1 - limit, confidence);
  if (effective == SIZE_MAX) return effective;
  return static_cast<size_t>(
      std::ceil(static_cast<double>(effective) * seen.spans.at(info().name) - 1e-6));
}

}  // namespace onnxtune::tasks

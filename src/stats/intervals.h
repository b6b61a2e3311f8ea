#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace onnxtune::stats {

double beta_quantile(double probability, double a, double b);

/// For probabilities of at least one half.
double student_quantile(double probability, double degrees_of_freedom);

/// Each end is a one-sided bound: the true value is beyond it with a chance of at most
/// 1 - confidence. A budget has one bad side, so that is the chance that matters.
struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

/// The lesser of each figure.
inline Interval lower_of(const Interval& first, const Interval& second) {
  return {std::min(first.estimate, second.estimate), std::min(first.low, second.low),
          std::min(first.high, second.high)};
}

/// Clopper-Pearson, which is exact.
Interval proportion_interval(size_t successes, size_t trials, double confidence);

/// Of (lost - gained) / trials, where each trial is lost, gained or neither. Combines the two
/// exact intervals by recovering their variances (MOVER), so it is exact when nothing is gained.
Interval paired_interval(size_t lost, size_t gained, size_t trials, double confidence);

/// Of sum(numerators) / sum(denominators), for values that are not negative. The wider of Student's
/// interval and a seeded bootstrap-t one, since errors are skewed: a few samples hold most.
Interval ratio_interval(std::span<const double> numerators, std::span<const double> denominators,
                        double confidence);

struct MeanEstimate {
  double mean = 0;
  double deviation = 0;  ///< Of one value.
};

MeanEstimate estimate_mean(std::span<const double> values);

/// Of the mean of values within +-`span`, or within the largest one seen. It is Student's interval,
/// widened by what values of that size could add if they are too rare to have been seen.
Interval bounded_mean_interval(std::span<const double> values, double span, double confidence);

/// A share that is pooled over samples of unequal weight, whose parts may change together.
struct ShareEstimate {
  double share = 0;
  double standard_error = 0;
  double samples = 0;  ///< Kish's effective number.
};

ShareEstimate estimate_share(std::span<const double> parts, std::span<const double> wholes);
/// Student's interval, widened by the samples that could change whole and yet not have been seen.
Interval share_interval(const ShareEstimate& estimate, double confidence);

/// The largest rate of an event that may well not occur in that many samples.
double unseen_rate(double samples, double confidence);

/// Between two of the values themselves, so it assumes no distribution. With too few values for
/// that confidence, it spans them all.
Interval median_interval(std::vector<double> values, double confidence);

/// Below this many samples, ratio_interval is not to be trusted.
constexpr size_t kMinRatioSamples = 30;

/// How many trials, all without a failure, show that the failure rate is at most `rate`.
/// SIZE_MAX for a rate of 0.
size_t flawless_trials_needed(double rate, double confidence);

}  // namespace onnxtune::stats

#include "stats/intervals.h"

#include <cmath>
#include <cstdint>
#include <unsupported/Eigen/SpecialFunctions>

#include "base/random.h"

namespace onnxtune::stats {
namespace {

constexpr size_t kResamples = 999;

struct RatioEstimate {
  double ratio;
  double standard_error;
};

/// By the delta method, over `count` pairs, of which `choose(i)` gives the i-th.
template <typename Choose>
RatioEstimate estimate_ratio(std::span<const double> numerators,
                             std::span<const double> denominators, const Choose& choose) {
  double top = 0;
  double bottom = 0;
  double top_squares = 0;
  double bottom_squares = 0;
  double products = 0;
  for (size_t i = 0; i < numerators.size(); ++i) {
    const size_t at = choose(i);
    top += numerators[at];
    bottom += denominators[at];
    top_squares += numerators[at] * numerators[at];
    bottom_squares += denominators[at] * denominators[at];
    products += numerators[at] * denominators[at];
  }
  const double ratio = top == 0 ? 0 : top / bottom;
  const double residuals = top_squares - 2 * ratio * products + ratio * ratio * bottom_squares;
  const auto count = static_cast<double>(numerators.size());
  return {ratio, std::sqrt(std::max(0.0, residuals) * count / (count - 1)) / bottom};
}

/// The half-width of a difference, from those of two parts that are correlated by -`opposition`.
double combine(double first, double second, double opposition) {
  return std::sqrt(first * first + second * second + 2 * opposition * first * second);
}

}  // namespace

double beta_quantile(double probability, double a, double b) {
  double low = 0;
  double high = 1;
  for (int step = 0; step < 52; ++step) {
    const double middle = (low + high) / 2;
    (Eigen::numext::betainc(a, b, middle) < probability ? low : high) = middle;
  }
  return (low + high) / 2;
}

double student_quantile(double probability, double degrees_of_freedom) {
  // t^2 / (t^2 + df) has the beta distribution (1/2, df/2).
  const double share = beta_quantile(2 * probability - 1, 0.5, degrees_of_freedom / 2);
  return std::sqrt(degrees_of_freedom * share / (1 - share));
}

Interval proportion_interval(size_t successes, size_t trials, double confidence) {
  const auto yes = static_cast<double>(successes);
  const auto no = static_cast<double>(trials - successes);
  return {.estimate = trials == 0 ? 0 : yes / (yes + no),
          .low = yes == 0 ? 0 : beta_quantile(1 - confidence, yes, no + 1),
          .high = no == 0 ? 1 : beta_quantile(confidence, yes + 1, no)};
}

Interval paired_interval(size_t lost, size_t gained, size_t trials, double confidence) {
  const Interval a = proportion_interval(lost, trials, confidence);
  const Interval b = proportion_interval(gained, trials, confidence);
  const double both = a.estimate * b.estimate;
  const double opposition = both == 0 ? 0 : std::sqrt(both / ((1 - a.estimate) * (1 - b.estimate)));
  const double drop =
      (static_cast<double>(lost) - static_cast<double>(gained)) / static_cast<double>(trials);
  return {drop, std::max(-1.0, drop - combine(a.estimate - a.low, b.high - b.estimate, opposition)),
          std::min(1.0, drop + combine(a.high - a.estimate, b.estimate - b.low, opposition))};
}

Interval ratio_interval(std::span<const double> numerators, std::span<const double> denominators,
                        double confidence) {
  const size_t count = numerators.size();
  const auto [ratio, error] = estimate_ratio(numerators, denominators, [](size_t i) { return i; });
  if (ratio == 0 || !std::isfinite(ratio)) return {ratio, ratio, ratio};
  if (count < 2) return {ratio, 0, INFINITY};

  std::vector<double> scores;
  Random random(count);
  for (size_t i = 0; i < kResamples; ++i) {
    const RatioEstimate again =
        estimate_ratio(numerators, denominators, [&](size_t) { return random.below(count); });
    const double score = (again.ratio - ratio) / again.standard_error;
    scores.push_back(std::isnan(score) ? 0 : score);
  }
  std::ranges::sort(scores);
  // At the stated rate, the bootstrap itself misses 8% of the time on skewed errors, not 5%.
  const auto tail = static_cast<size_t>(std::max(0.0, (1 - confidence) / 2 * (kResamples + 1) - 1));
  const double student = student_quantile(confidence, static_cast<double>(count - 1));
  if (error == 0) return {ratio, ratio, ratio};
  return {ratio, std::max(0.0, ratio - error * std::max(student, scores[kResamples - 1 - tail])),
          ratio + error * std::max(student, -scores[tail])};
}

MeanEstimate estimate_mean(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::ranges::fold_left(values, 0.0, std::plus()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / std::max(1.0, count - 1))};
}

Interval bounded_mean_interval(std::span<const double> values, double span, double confidence) {
  for (const double value : values) span = std::max(span, std::abs(value));
  const auto count = static_cast<double>(values.size());
  const auto [mean, deviation] = estimate_mean(values);
  const double width =
      student_quantile(confidence, std::max(1.0, count - 1)) * deviation / std::sqrt(count) +
      span * proportion_interval(0, values.size(), confidence).high;
  return {mean, mean - width, mean + width};
}

ShareEstimate estimate_share(std::span<const double> parts, std::span<const double> wholes) {
  const double whole = std::ranges::fold_left(wholes, 0.0, std::plus());
  if (whole == 0) return {};
  ShareEstimate found{.share = std::ranges::fold_left(parts, 0.0, std::plus()) / whole};
  double squares = 0;
  double residuals = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    squares += wholes[i] * wholes[i];
    residuals += std::pow(parts[i] - found.share * wholes[i], 2);
  }
  found.samples = whole * whole / squares;
  found.standard_error =
      std::sqrt(residuals * found.samples / std::max(found.samples - 1, 1e-9)) / whole;
  return found;
}

Interval share_interval(const ShareEstimate& estimate, double confidence) {
  const auto [share, error, samples] = estimate;
  if (samples < 2) return {share, 0, 1};
  const double width = student_quantile(confidence, samples - 1) * error;
  const double unseen = unseen_rate(samples, confidence);
  return {share, std::max(0.0, share - width - unseen * share),
          std::min(1.0, share + width + unseen * (1 - share))};
}

double unseen_rate(double samples, double confidence) {
  return 1 - std::pow(1 - confidence, 1 / samples);
}

Interval median_interval(std::vector<double> values, double confidence) {
  std::ranges::sort(values);
  const size_t count = values.size();
  // The value of rank k is a lower bound if "k of n below the median" is too few to be chance.
  size_t outside = 0;
  while (proportion_interval(outside + 1, count, confidence).high < 0.5) ++outside;
  return {(values[(count - 1) / 2] + values[count / 2]) / 2, values[outside],
          values[count - 1 - outside]};
}

size_t flawless_trials_needed(double rate, double confidence) {
  if (rate <= 0) return SIZE_MAX;
  if (rate >= 1) return 1;
  return static_cast<size_t>(
      std::min(1e18, std::ceil(std::log1p(-confidence) / std::log1p(-rate))));
}

}  // namespace onnxtune::stats

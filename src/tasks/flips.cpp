#include "tasks/flips.h"

#include <algorithm>
#include <cmath>

namespace onnxtune::tasks {
namespace {

/// Close calls are the fifth of the answers with the narrowest margins, or the narrowest 8.
constexpr size_t kCloseShare = 5;
constexpr size_t kMinClose = 8;
/// Margins crowd towards zero, and a third class can win too. On ImageNet classifiers, that adds
/// about a tenth to the flips.
constexpr double kCrowding = 1.1;

}  // namespace

double expected_flip_rate(std::vector<Answer> answers) {
  if (answers.empty()) return 0;
  std::ranges::stable_sort(answers, {}, &Answer::margin);
  const size_t close = std::min(answers.size(), std::max(answers.size() / kCloseShare, kMinClose));

  // A close call's margin is taken to lie anywhere below `width`, and its shift to go either way.
  const double width = answers[std::min(close, answers.size() - 1)].margin;
  double flips = 0;
  for (size_t i = 0; i < answers.size(); ++i) {
    const Answer& answer = answers[i];
    if (i < close && answer.shift < width) {
      flips += kCrowding * answer.shift / width / 2;
    } else if (!answer.agrees()) {
      flips += 1;
    }
  }
  // Margins can also lie in clumps, as those of blank frames do. Then only counting is left.
  const size_t seen = answers.size() - std::ranges::count_if(answers, &Answer::agrees);
  return std::clamp(flips / static_cast<double>(answers.size()),
                    stats::proportion_interval(seen, answers.size(), 0.95).low,
                    stats::proportion_interval(seen, answers.size(), 0.99).high);
}

double allowed_flip_rate(double limit, std::optional<double> confidence, size_t answers) {
  const auto count = static_cast<double>(answers);
  if (!confidence) return std::max(limit, 0.5 / count);
  size_t low = 0;
  for (size_t high = answers; low + 1 < high;) {
    const size_t middle = (low + high) / 2;
    (stats::proportion_interval(middle, answers, *confidence).high <= limit ? low : high) = middle;
  }
  return (static_cast<double>(low) + 0.5) / count;
}

double safe_flip_rate(double limit, std::optional<double> confidence, size_t answers) {
  const double allowed = allowed_flip_rate(limit, confidence, answers);
  if (confidence) return allowed;
  const double luck = 1.28 / std::sqrt(static_cast<double>(answers));
  return std::pow((std::sqrt(luck * luck + 4 * allowed) - luck) / 2, 2);
}

}  // namespace onnxtune::tasks

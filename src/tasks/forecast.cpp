#include "tasks/forecast.h"

#include <cmath>

#include "stats/distributions.h"

namespace onnxtune {
namespace {

/// Close calls are the fifth of the answers with the narrowest margins, or the narrowest 8.
constexpr size_t kCloseShare = 5;
constexpr size_t kMinClose = 8;
/// Margins crowd towards zero, and a third class can win too. On ImageNet classifiers, that adds
/// about a tenth to the flips.
constexpr double kCrowding = 1.1;
/// Flips among close calls go either way, so most of them cost no accuracy.
constexpr double kNetLossPerFlip = 0.15;
constexpr double kRightOrWrongPerFlip = 0.5;

/// The highest rate of flips that passes on `answers` held-out answers. Half a flip is added, so
/// that a budget of none still has room for a model that almost never flips.
double allowed_flip_rate(double limit, const Budget& budget, size_t answers) {
  const auto count = static_cast<double>(answers);
  if (!budget.confidence) return std::max(limit, 0.5 / count);
  size_t low = 0;
  for (size_t high = answers; low + 1 < high;) {
    const size_t middle = (low + high) / 2;
    (proportion_interval(middle, answers, *budget.confidence).high <= limit ? low : high) = middle;
  }
  return (static_cast<double>(low) + 0.5) / count;
}

/// The rate that passes nine times in ten, unless the confidence leaves room already.
double safe_flip_rate(double limit, const Budget& budget, size_t answers) {
  const double allowed = allowed_flip_rate(limit, budget, answers);
  if (budget.confidence) return allowed;
  const double luck = 1.28 / std::sqrt(static_cast<double>(answers));
  return std::pow((std::sqrt(luck * luck + 4 * allowed) - luck) / 2, 2);
}

double accuracy_use(const Tally& total, double flip_rate, const Budget& budget, size_t answers) {
  const double seen = (static_cast<double>(total.lost) - static_cast<double>(total.gained)) /
                      static_cast<double>(total.answers);
  // What was seen counts for half, unless it is too much to be chance.
  const double beyond_chance = seen - 2 * std::sqrt(flip_rate / static_cast<double>(total.answers));
  const double drop =
      std::max(beyond_chance, (kNetLossPerFlip * flip_rate + std::clamp(seen, 0.0, flip_rate)) / 2);
  // With so few flips, luck decides as much as the true drop does.
  const double luck = std::sqrt(kRightOrWrongPerFlip * flip_rate / static_cast<double>(answers));
  return (drop + luck) / allowed_flip_rate(budget.max_accuracy_drop.value_or(1), budget, answers);
}

double share(double used, double allowed) {
  return used <= 0 ? 0 : used / std::max(allowed, 1e-30);
}

/// Nothing is known of how the score follows the outputs, so this goes by the drops alone.
double own_score_use(const Scores& scores, const OwnScore& own, std::optional<double> confidence,
                     size_t held_out) {
  const auto [mean, deviation] = estimate_mean(own_drops(scores));
  const auto tested = static_cast<double>(held_out);
  double expected = std::max(mean, 0.0) +
                    deviation * std::sqrt(1 / static_cast<double>(scores.size()) + 1 / tested);
  double allowed = own.max_drop;
  if (confidence) {
    expected += student_quantile(*confidence, tested) * deviation / std::sqrt(tested);
    allowed -= own.span * proportion_interval(0, held_out, *confidence).high;
  }
  return share(expected, allowed);
}

double guard_use(const Scores& scores, const Tally& total, const Budget& budget, size_t held_out) {
  const Guards guards = guards_for(budget, total);
  double use = 0;
  if (guards.min_sqnr) {
    double noise = total.other_noise.value_or(0);
    if (budget.confidence && total.samples >= kMinRatioSamples) {
      const Fidelity fidelity = measure_fidelity(scores, Labels::kAbsent, *budget.confidence);
      noise = std::max(noise, std::pow(10, -fidelity.other_sqnr.value_or(Interval()).low / 10));
    }
    use = share(noise, std::pow(10, -*guards.min_sqnr / 10));
  }
  if (guards.min_unchanged) {
    use = std::max(use, share(total.changed_ids.value_or(0),
                              safe_flip_rate(1 - *guards.min_unchanged, budget, held_out)));
  }
  return use;
}

}  // namespace

double expected_flip_rate(const Scores& scores) {
  std::vector<Answer> answers;
  for (const Score& score : scores) {
    answers.insert(answers.end(), score.answers.begin(), score.answers.end());
  }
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
    } else if (!answer.agrees) {
      flips += 1;
    }
  }
  // Margins can also lie in clumps, as those of blank frames do. Then only counting is left.
  const size_t seen = answers.size() - std::ranges::count_if(answers, &Answer::agrees);
  return std::clamp(flips / static_cast<double>(answers.size()),
                    proportion_interval(seen, answers.size(), 0.95).low,
                    proportion_interval(seen, answers.size(), 0.99).high);
}

size_t calls_at_risk(const Budget& budget, size_t answers) {
  const double flip_rate = std::min(1 - budget.min_agreement.value_or(0),
                                    budget.max_accuracy_drop.value_or(1) / kNetLossPerFlip);
  const auto at_risk = static_cast<size_t>(4 * flip_rate * static_cast<double>(answers));
  return std::clamp(at_risk, answers / kCloseShare, answers);
}

bool is_settled(const Scores& scores, const Budget& budget) {
  constexpr double kRelativeError = 0.04;
  if (budget.min_agreement || budget.max_accuracy_drop || budget.own_score || budget.confidence ||
      !scores.front().changed_ids.empty())
    return false;
  const auto count = static_cast<double>(scores.size());
  for (size_t output = 0; output < scores.front().outputs.size(); ++output) {
    double sum = 0;
    double squares = 0;
    for (const Score& score : scores) {
      const double ratio = score.outputs[output].power.ratio();
      sum += ratio;
      squares += ratio * ratio;
    }
    if (squares - sum * sum / count > std::pow(kRelativeError * sum, 2)) return false;
  }
  return true;
}

double budget_use(const Scores& scores, const Budget& budget, size_t held_out) {
  const Tally total = tally(scores);
  const size_t answers = std::max<size_t>(1, total.answers * held_out / total.samples);
  const double flip_rate = expected_flip_rate(scores);
  double use = guard_use(scores, total, budget, held_out);
  if (const Scores distinct = has_copies(scores) ? without_copies(scores) : Scores();
      !distinct.empty()) {
    const size_t distinct_held_out =
        std::max<size_t>(1, held_out * distinct.size() / scores.size());
    use = std::max(use, budget_use(distinct, budget, distinct_held_out));
  }
  if (budget.min_agreement)
    use = std::max(use, flip_rate / safe_flip_rate(1 - *budget.min_agreement, budget, answers));
  if (budget.max_accuracy_drop)
    use = std::max(use, accuracy_use(total, flip_rate, budget, answers));
  if (budget.own_score)
    use = std::max(use, own_score_use(scores, *budget.own_score, budget.confidence, held_out));
  if (!budget.min_sqnr && !budget.min_cosine) return use;

  double noise = total.worst_noise;
  double cosine = total.cosine;
  if (budget.confidence && total.samples >= kMinRatioSamples) {
    const Fidelity fidelity = measure_fidelity(scores, Labels::kAbsent, *budget.confidence);
    noise = std::pow(10, -fidelity.sqnr.low / 10);
    cosine = fidelity.cosine.low;
  }
  if (budget.min_sqnr) {
    noise = std::max(noise, total.guarded_noise());
    use = std::max(use, share(noise, std::pow(10, -*budget.min_sqnr / 10)));
  }
  if (budget.min_cosine) use = std::max(use, share(1 - cosine, 1 - *budget.min_cosine));
  return use;
}

}  // namespace onnxtune

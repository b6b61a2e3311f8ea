#include "tasks/budget.h"

#include <array>
#include <cmath>
#include <utility>

namespace onnxtune {
namespace {

/// So that 392 of 400 counts as 98%, however the two were rounded.
constexpr double kRoundingSlack = 1e-12;

void check_range(std::optional<double> value, double low, double high, std::string_view message) {
  if (value && (std::isnan(*value) || *value < low || *value > high)) {
    throw input_error("{}", message);
  }
}

/// The interval of a quantity for which more is better.
Interval negated(const Interval& loss) { return {-loss.estimate, -loss.high, -loss.low}; }

}  // namespace

void validate(const Budget& budget) {
  check_range(budget.min_agreement, 0, 1, "--min-agreement must be from 0% to 100%");
  check_range(budget.max_accuracy_drop, 0, 1, "--max-accuracy-drop must be from 0% to 100%");
  check_range(budget.min_sqnr, 0, kExactDb, "--min-sqnr must be from 0 to 300 (dB)");
  check_range(budget.min_cosine, 0, 1, "--min-cosine must be from 0 to 1");
  check_range(budget.confidence, 0.5, 0.9991, "--confidence must be from 50% to 99.9%");
  if (const std::optional<OwnScore>& own = budget.own_score) {
    if (!own->measure) throw input_error("own_score needs its `measure`");
    check_range(own->span, 1e-300, 1e300, "own_score's span must be above 0");
    check_range(own->max_drop, 0, own->span, "own_score's max_drop must be from 0 to its span");
  }
}

bool has_limit(const Budget& budget) {
  return budget.min_agreement || budget.max_accuracy_drop || !limits_only_answers(budget);
}

bool is_gate(const Budget& budget) { return has_limit(budget) || budget.confidence; }

bool limits_only_answers(const Budget& budget) {
  return !budget.min_sqnr && !budget.min_cosine && !budget.own_score;
}

Guards guards_for(const Budget& budget, const Tally& total) {
  Guards guards;
  // The caller's own score sees every output, so it covers them all.
  if (budget.own_score) return guards;
  if (total.other_noise && limits_only_answers(budget)) guards.min_sqnr = kDefaultSqnr;
  if (total.changed_ids) guards.min_unchanged = budget.min_agreement.value_or(kDefaultAgreement);
  return guards;
}

std::string describe(const Budget& budget) {
  std::vector<std::string> limits;
  if (budget.min_agreement)
    limits.push_back(text("agreement >= {:g}%", *budget.min_agreement * 100));
  if (budget.max_accuracy_drop) {
    limits.push_back(text("accuracy drop <= {:g}%", *budget.max_accuracy_drop * 100));
  }
  if (budget.min_sqnr) limits.push_back(text("SQNR >= {:g} dB", *budget.min_sqnr));
  if (budget.min_cosine) limits.push_back(text("cosine >= {}", *budget.min_cosine));
  if (const std::optional<OwnScore>& own = budget.own_score)
    limits.push_back(one_line(text("{} drop <= {:g}", own->name, own->max_drop)));
  return join(limits) +
         (budget.confidence ? text(" at {:g}% confidence", *budget.confidence * 100) : "");
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"certified", "estimated", "insufficient", "failed"};
  return kNames.at(std::to_underlying(verdict));
}

Verdict judge(const Fidelity& fidelity, const Budget& budget) {
  Verdict verdict = Verdict::kCertified;
  const auto test = [&](const Interval& measured, double least) {
    if (measured.low < least - kRoundingSlack) verdict = std::max(verdict, Verdict::kEstimated);
    if (measured.estimate < least - kRoundingSlack) verdict = Verdict::kFailed;
  };
  constexpr Interval kUnmeasured{-INFINITY, -INFINITY, -INFINITY};
  if (budget.min_agreement) {
    test(fidelity.agreement.value_or(fidelity.id_agreement.value_or(kUnmeasured)),
         *budget.min_agreement);
  }
  if (budget.max_accuracy_drop) {
    test(fidelity.accuracy_drop ? negated(*fidelity.accuracy_drop) : kUnmeasured,
         -*budget.max_accuracy_drop);
  }
  if (budget.min_sqnr) test(fidelity.sqnr, *budget.min_sqnr);
  if (budget.min_cosine) test(fidelity.cosine, *budget.min_cosine);
  if (budget.own_score)
    test(fidelity.own ? negated(fidelity.own->drop) : kUnmeasured, -budget.own_score->max_drop);

  const Tally& total = fidelity.tally;
  const Guards guards = guards_for(budget, total);
  if (guards.min_sqnr) test(fidelity.other_sqnr.value_or(kUnmeasured), *guards.min_sqnr);
  if (guards.min_unchanged)
    test(fidelity.id_agreement.value_or(kUnmeasured), *guards.min_unchanged);
  const Tally distinct = fidelity.distinct.value_or(total);
  if (distinct.samples == 0 || distinct.samples < samples_needed(budget, distinct)) {
    verdict = std::max(verdict, Verdict::kInsufficient);
  }
  return verdict;
}

size_t samples_needed(const Budget& budget, const Tally& total) {
  const Guards guards = guards_for(budget, total);
  size_t needed = limits_only_answers(budget) && !guards.min_sqnr ? 1 : kMinRatioSamples;
  const double rate =
      std::min(1 - budget.min_agreement.value_or(0), budget.max_accuracy_drop.value_or(1));
  const double confidence = budget.confidence.value_or(kDefaultConfidence);
  if (const std::optional<OwnScore>& own = budget.own_score)
    needed = std::max(needed, flawless_trials_needed(own->max_drop / own->span, confidence));
  if (guards.min_unchanged)
    needed = std::max(needed, flawless_trials_needed(1 - *guards.min_unchanged, confidence));
  const size_t answers = flawless_trials_needed(rate, confidence);
  if (answers == SIZE_MAX) return SIZE_MAX;
  if (total.answers == 0) return std::max(needed, answers);
  const double each = static_cast<double>(total.answers) / static_cast<double>(total.samples);
  return std::max(needed, static_cast<size_t>(std::ceil(static_cast<double>(answers) / each)));
}

}  // namespace onnxtune

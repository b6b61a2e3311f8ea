#include "tasks/criteria.h"

#include <algorithm>

#include "tasks/own_score.h"
#include "tasks/signals.h"

namespace onnxtune::tasks {
namespace {

/// So that 392 of 400 counts as 98%, however the two were rounded.
constexpr double kRoundingSlack = 1e-12;

/// A result is of no use with a quarter as much noise as signal, or half of its answers changed.
constexpr double kUselessDb = 6;
constexpr double kUselessChange = 0.5;
constexpr double kUselessMadeUpDb = 9;
constexpr double kUselessKl = 1;

/// With fewer boxes than this in the samples looked at, a detector is judged by its values.
constexpr size_t kEnoughObjects = 30;
/// Among more classes than this, close calls are too common to count flips.
constexpr size_t kVocabulary = 1000;
constexpr double kGuardedRows = 0.95;
constexpr double kGuardedForeground = 0.9;

const std::string& name_of(MetricId id) { return Metrics::at(id).info().name; }

double bad_end(const Metric& metric, const stats::Interval& interval) {
  return metric.info().better == Better::kHigher ? interval.low : interval.high;
}

}  // namespace

Budget with_default_limit(Budget budget, const Task& task) {
  if (has_limit(budget)) return budget;
  const auto is_embedding = [&](const Signal& signal) {
    return signal.index < task.roles.size() && task.roles[signal.index] == Role::kEmbedding;
  };
  if (task.detector && task.detector->objects >= kEnoughObjects) {
    budget.min_agreement = kDefaultBoxAgreement;
  } else if (task.predicts_tokens ||
             (task.has_positions(Role::kTokens) &&
              task.positions.value_or(PositionHead()).scores > kVocabulary)) {
    set_limit(budget, "max-kl", kDefaultKl);
  } else if (task.positions) {
    budget.min_agreement = kDefaultPositionAgreement;
  } else if ((task.classifier.output && task.roles[*task.classifier.output] == Role::kClasses) ||
             task.signals.empty()) {
    budget.min_agreement = kDefaultAgreement;
  } else if (!task.expects_equality && std::ranges::all_of(task.signals, is_embedding)) {
    budget.min_cosine = kDefaultCosine;
  } else {
    budget.min_sqnr = kDefaultSqnr;
  }
  return budget;
}

Criteria::Criteria(const Budget& budget, const Task& task, const std::string& model)
    : budget_(with_default_limit(budget, task)) {
  for (const MetricInfo& info : metric_infos()) {
    if (const std::optional<double> limit = limit_on(budget_, info))
      limits_.push_back({&metric_for(task, info).for_limit(task, model), *limit});
  }
  if (budget_.own_score) {
    own_ = own_score_metric(*budget_.own_score);
    limits_.push_back({own_.get(), budget_.own_score->max_drop});
  }
  for (const Limit& limit : limits_) {
    coverage_ = std::max(coverage_, limit.metric->traits().coverage);
    growth_ = std::max(growth_, limit.metric->traits().growth);
  }
  if (coverage_ < Coverage::kEverything) add_guards(task);
  ranking_ = &Metrics::at(MetricId::kNoise);
  if (!limits_only_answers() || !task.side_answers.empty() ||
      Metrics::at(MetricId::kSideSqnr).applies(task))
    return;
  for (const MetricId id : {MetricId::kDivergence, MetricId::kPositionDivergence,
                            MetricId::kTokenDivergence, MetricId::kBoxError}) {
    if (Metrics::at(id).applies(task)) ranking_ = &Metrics::at(id);
  }
}

void Criteria::add_guards(const Task& task) {
  const auto guard = [&](MetricId id, double value) -> std::optional<double> {
    if (!Metrics::at(id).applies(task)) return std::nullopt;
    return limits_.emplace_back(&Metrics::at(id), value, true).value;
  };
  const auto further = [&](MetricId id, double value) {
    if (guard(id, value)) guards_.further.emplace_back(&Metrics::at(id), value);
  };
  const double unchanged = limit_of(budget_, "min-agreement").value_or(kDefaultAgreement);
  if (limits_only_answers()) guards_.min_sqnr = guard(MetricId::kSideSqnr, kDefaultSqnr);
  const auto is_answered = std::bind_front(&Task::is_answered, &task);
  const bool ids_are_pixels =
      budget_.max_drop.contains("miou") && std::ranges::all_of(task.ids, is_answered);
  const bool ids_are_text = task.transcribe && task.outputs.size() == 1 &&
                            (budget_.max_drop.contains("wer") || budget_.max_drop.contains("cer"));
  if (!task.signals.empty() && !ids_are_pixels && !ids_are_text)
    guards_.min_unchanged = guard(MetricId::kIdAgreement, unchanged);
  further(MetricId::kSideAgreement, unchanged);
  // Other outputs are only compared on the rows that match, so those must be nearly all.
  const bool rows_are_boxes =
      task.detector && std::ranges::all_of(task.rows, [&](const RowSet& set) {
        return std::ranges::all_of(set.columns, is_answered, &RowSet::Column::output);
      });
  if (!limits_only_answers() || !rows_are_boxes) further(MetricId::kRowAgreement, kGuardedRows);
  if (limit_of(budget_, "min-agreement"))
    further(MetricId::kForegroundAgreement, std::min(unchanged, kGuardedForeground));
  if (limits_only_answers() && task.embedding && !budget_.max_drop.contains("spearman"))
    further(MetricId::kCosine, kDefaultCosine);
}

Verdict Criteria::Limit::judge(const Fidelity& fidelity) const {
  const stats::Interval& measured = fidelity.intervals.at(metric->info().name);
  const double sign = metric->info().better == Better::kHigher ? 1 : -1;
  // NaN keeps no limit.
  const auto keeps = [&](double figure) { return sign * figure >= sign * value - kRoundingSlack; };
  if (!keeps(measured.estimate)) return Verdict::kFailed;
  return keeps(bad_end(*metric, measured)) ? Verdict::kCertified : Verdict::kEstimated;
}

Verdict Criteria::judge(const Fidelity& fidelity) const {
  const SampleCount& seen = fidelity.distinct;
  Verdict verdict = seen.samples == 0 || seen.samples < samples_needed(seen)
                        ? Verdict::kInsufficient
                        : Verdict::kCertified;
  for (const Limit& limit : limits_) verdict = std::max(verdict, limit.judge(fidelity));
  return verdict;
}

std::string Criteria::describe_failure(const Fidelity& fidelity) const {
  const auto failed = std::ranges::find(limits_, Verdict::kFailed,
                                        [&](const Limit& limit) { return limit.judge(fidelity); });
  if (failed == limits_.end() || !failed->is_guard)
    return text("breaks the budget ({})", describe(budget_));
  const double measured = fidelity.intervals.at(failed->metric->info().name).estimate;
  if (failed->metric == &Metrics::at(MetricId::kIdAgreement))
    return text("changes integer or text outputs on {:.1f}% of the samples", 100 * (1 - measured));
  if (failed->metric != &Metrics::at(MetricId::kSideSqnr))
    return text("has {} {:.3f}, under the default guard of {:g}", failed->metric->info().label,
                measured, failed->value);
  return text(
      "keeps {:.1f} dB in an output that the budget does not cover, under the default "
      "guard of {:g} dB; @min-sqnr sets another",
      measured, failed->value);
}

std::string Criteria::describe_limits() const {
  std::string limits = describe(budget_);
  if (guards_.min_sqnr)
    limits += text("; by default @min-sqnr {:g} on the other outputs", *guards_.min_sqnr);
  if (guards_.min_unchanged && !limit_of(budget_, "min-agreement"))
    limits += text("; by default @min-agreement {:g}% on ids", 100 * *guards_.min_unchanged);
  for (const auto& [metric, value] : guards_.further)
    limits += text("; by default {} >= {:g}", metric->info().label, value);
  return limits;
}

size_t Criteria::samples_needed(const SampleCount& seen) const {
  size_t needed = 1;
  for (const Limit& limit : limits_)
    needed = std::max(needed, limit.metric->samples_needed(limit.value, confidence(), seen));
  return needed;
}

double Criteria::budget_use(const Scores& scores, size_t held_out) const {
  double use = 0;
  if (const Scores distinct = without_copies(scores).value_or(Scores()); !distinct.empty())
    use = budget_use(distinct, std::max<size_t>(1, held_out * distinct.size() / scores.size()));
  const double divergence = ranking_->info().name == divergence_info().name
                                ? ranking_->reduce(stats_of(scores, ranking_->statistic()))
                                : 0;
  for (const auto& [metric, value, is_guard] : limits_) {
    Outlook outlook{value, budget_.confidence, held_out};
    if (budget_.confidence && scores.size() >= stats::kMinRatioSamples)
      outlook.bound =
          bad_end(*metric, interval_of(*metric, scores, confidence()).value_or(stats::Interval()));
    use = std::max(use, metric->forecast(stats_of(scores, metric->statistic()), outlook));
    use = std::max(use, share_used(metric->least_loss(divergence), value));
  }
  return use;
}

bool Criteria::has_converged(const Scores& scores) const {
  return !budget_.confidence && std::ranges::all_of(limits_, [&](const Limit& limit) {
    return limit.metric->has_converged(stats_of(scores, limit.metric->statistic()));
  });
}

bool Criteria::allows_first_look() const {
  return !budget_.confidence && std::ranges::none_of(limits_, [](const Limit& limit) {
    return limit.metric->traits().opaque;
  });
}

std::optional<size_t> Criteria::calls_at_risk(size_t calls) const {
  double rate = 1;
  for (const Limit& limit : limits_) {
    const std::optional<double> share = limit.metric->share_at_risk(limit.value);
    if (!share) return std::nullopt;
    rate = std::min(rate, *share);
  }
  // Four times the flips that are allowed hold nearly all of them; and at least a fifth is run.
  return std::clamp(static_cast<size_t>(4 * rate * static_cast<double>(calls)), calls / 5, calls);
}

std::string describe_ruin(const Scorer& scorer, const Scores& scores, bool made_up) {
  const std::map<std::string, double> estimates = scorer.estimates(scores);
  const auto kept = [&](MetricId id) {
    return estimates.contains(name_of(id)) ? estimates.at(name_of(id)) : 1;
  };
  if (scorer.task().predicts_tokens) {
    const double divergence = estimates.at(name_of(MetricId::kTokenKl));
    return divergence < kUselessKl ? "" : text("has a KL divergence of {:.1f}", divergence);
  }
  if (kept(MetricId::kIdAgreement) < 1 - kUselessChange)
    return text("keeps {:.0f}% of its integer outputs", 100 * kept(MetricId::kIdAgreement));
  const Noise noise = noise_of(scores);
  if (noise.lost_rows > kUselessChange && !made_up)
    return text("keeps {:.0f}% of its rows", 100 * (1 - noise.lost_rows));
  // A row of numbers need not be class scores, so changed answers alone do not condemn it. On
  // made-up samples, most answers are close calls, and only the noise tells.
  if (!made_up && kept(MetricId::kAgreement) < 1 - kUselessChange &&
      stats::to_db(noise.worst) < kRuinedDb)
    return text("keeps {:.0f}% of the answers", 100 * kept(MetricId::kAgreement));
  // Class scores that keep most answers are of use, however noisy.
  const double decibels =
      stats::to_db(made_up ? noise.worst : std::min(noise.worst, noise.side.value_or(0)));
  if (decibels >= (made_up ? kUselessMadeUpDb : kUselessDb)) return {};
  return text("keeps {:.0f} dB", decibels);
}

}  // namespace onnxtune::tasks

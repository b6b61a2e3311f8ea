#include "tasks/set_metric.h"

#include <cmath>

namespace onnxtune::tasks {
namespace {

constexpr size_t kResamples = 999;
/// A forecast only needs the standard error.
constexpr size_t kForecastResamples = 49;
/// How far the true loss may be from the likely one, as a share of that.
constexpr double kLikelyError = 0.5;

/// What each metric is measured on.
std::string_view needs_of(std::string_view name) {
  if (name.starts_with("map")) return "a detector, with boxes as labels";
  if (name == "miou") return "scores for each pixel, with masks as labels";
  if (name == "wer" || name == "cer")
    return "a model that writes text, such as a CTC model with its config.json and vocab.json";
  if (name == "spearman") return "an embedding, with scored pairs of texts as samples";
  return name == "f1" ? "class scores with classes as labels, or a tagger with tags"
                      : "class scores, with classes as labels";
}

}  // namespace

InputError unmeasured_drop(const Task& task, const MetricInfo& info, const std::string& model) {
  if (!task.label_problem.reason.empty())
    return input_error("@max-drop cannot use these labels: {}", task.label_problem.reason);
  std::vector<std::string> others;
  for (const MetricInfo& other : metric_infos()) {
    if (!other.drop_in.empty() && metric_for(task, other).applies(task))
      others.push_back(other.drop_in);
  }
  return input_error("{}: @max-drop {} is for {}; {}", model, info.drop_in, needs_of(info.drop_in),
                     others.empty() ? text("give @labels, or a limit that needs none, such as "
                                           "@min-agreement")
                                    : "this model and its labels have " + join(others, " and "));
}

SetMetric::SetMetric(const std::string& name, const std::string& label, const char* change)
    : Metric({.name = name + "_drop",
              .label = label + " " + change,
              .unit = Unit::kShare,
              .better = Better::kLower,
              .drop_in = name},
             {.coverage = Coverage::kAnswers, .growth = 0.75, .slow = true}) {}

const Metric& SetMetric::for_limit(const Task& task, const std::string& model) const {
  if (!applies(task)) throw unmeasured_drop(task, info(), model);
  return *this;
}

double SetMetric::plain_figure(StatsList stats, Side side) const {
  return figure_of(stats, side)(std::vector<uint32_t>(stats.size(), 1));
}

stats::Bootstrap SetMetric::resampled_figure(StatsList stats) const {
  return {stats.size(), kResamples, figure_of(stats, Side::kModel)};
}

stats::Bootstrap SetMetric::resampled_drop(StatsList stats, size_t resamples) const {
  const Figure reference = figure_of(stats, Side::kReference);
  const Figure model = figure_of(stats, Side::kModel);
  return {stats.size(), resamples,
          [&](stats::Weights weights) { return reference(weights) - model(weights); }};
}

double SetMetric::reduce(StatsList stats) const {
  return plain_figure(stats, Side::kReference) - plain_figure(stats, Side::kModel);
}

/// No resample holds what no sample does, so room is left for ruined samples too rare to be seen.
std::optional<stats::Interval> SetMetric::interval(StatsList stats, double confidence) const {
  const stats::Interval drop = resampled_drop(stats, kResamples).interval(confidence);
  const double unseen =
      span(stats).value_or(1) * stats::unseen_rate(static_cast<double>(stats.size()), confidence);
  return stats::Interval{drop.estimate, drop.low - unseen, drop.high + unseen};
}

std::map<std::string, double> SetMetric::details(StatsList stats) const {
  return {{info().drop_in, plain_figure(stats, Side::kModel)},
          {"reference_" + info().drop_in, plain_figure(stats, Side::kReference)}};
}

std::optional<stats::Interval> SetMetric::own_figure(StatsList stats, double confidence) const {
  const auto [value, low, high] = resampled_figure(stats).interval(confidence);
  // A flawless model is flawless on every resample.
  const double unseen = value * stats::unseen_rate(static_cast<double>(stats.size()), confidence);
  return stats::Interval{value, std::max(least_figure(), std::min(low, value - unseen)),
                         std::min(1.0, high)};
}

std::optional<double> SetMetric::span(StatsList stats) const {
  return std::max(plain_figure(stats, Side::kReference), 0.0);
}

/// On a few dozen samples, one object of a rare class moves the figure by more than resamples show.
double SetMetric::least_chance(StatsList stats) const {
  return plain_figure(stats, Side::kReference) / static_cast<double>(stats.size());
}

double SetMetric::forecast(StatsList stats, const Outlook& outlook) const {
  const stats::Bootstrap drop = resampled_drop(stats, kForecastResamples);
  const double error = drop.standard_error();
  const auto tested = static_cast<double>(outlook.held_out);
  const double luck = error * std::sqrt(static_cast<double>(stats.size()) / tested);
  double expected = std::max(drop.estimate(), 0.0);
  if (const std::optional<double> share = likely_loss(stats)) {
    // Each of the two counts by its precision, unless what was seen is too much to be chance.
    const double likely = *share * span(stats).value_or(1);
    const double chance = std::hypot(error, least_chance(stats));
    const double doubt = std::pow(kLikelyError * likely, 2);
    const double trust = doubt > 0 ? doubt / (doubt + chance * chance) : 0;
    expected = std::max(expected - 2 * chance, likely + trust * (expected - likely));
    // Where luck outweighs any loss, shunning it would leave the budget unused.
    expected += std::min(luck, expected / 4);
  } else {
    expected += std::hypot(error, luck);
  }
  if (const std::optional<double> confidence = outlook.confidence) {
    const double allowed =
        outlook.limit - span(stats).value_or(1) * stats::unseen_rate(tested, *confidence);
    // If not even a flawless model could be certified, the result is an estimate.
    if (allowed > 0)
      return share_used(expected + stats::student_quantile(*confidence, tested) * luck, allowed);
  }
  return share_used(expected, outlook.limit);
}

size_t SetMetric::samples_needed(double limit, double confidence, const SampleCount& seen) const {
  const double rate = std::min(0.5, limit / std::max(seen.spans.at(info().name), 1e-9));
  return std::max(stats::kMinRatioSamples, stats::flawless_trials_needed(rate, confidence));
}

}  // namespace onnxtune::tasks

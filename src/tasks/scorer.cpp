#include "tasks/scorer.h"

#include <algorithm>
#include <set>

#include "tasks/language.h"
#include "tasks/own_score.h"
#include "tasks/signals.h"

namespace onnxtune::tasks {

Scorer::Scorer(Task task, const Budget& budget) : task_(std::move(task)) {
  for (const MetricId id : Metrics::keys()) {
    const Metric& metric = Metrics::at(id);
    const bool wanted = metric.traits().always_reported || limit_on(budget, metric.info());
    if (wanted && metric.applies(task_)) metrics_.push_back(&metric);
  }
  if (!budget.own_score) return;
  own_ = own_score_metric(*budget.own_score);
  metrics_.push_back(own_.get());
}

std::string Scorer::cache_key() const {
  std::set<std::string> statistics;
  for (const Metric* metric : metrics_) {
    if (metric->traits().opaque) return {};
    statistics.emplace(metric->statistic());
  }
  return join({statistics.begin(), statistics.end()}, "+") + "/" + task_.key();
}

Scorer Scorer::for_probes() const {
  Scorer plain = *this;
  std::erase_if(plain.metrics_, [](const Metric* metric) {
    return metric->traits().opaque || metric->traits().slow;
  });
  return plain;
}

Score Scorer::score(const data::Example& example, const Tensors& reference,
                    const Tensors& outputs) const {
  Score score{.new_rows = example.new_rows};
  const MatchedRows matched = match_rows(task_.rows, reference, outputs);
  const auto observe = [&](const Metric* metric) {
    if (!score.stats.contains(metric->statistic()))
      score.stats.emplace(metric->statistic(),
                          metric->observe({task_, example, reference, outputs, matched}));
  };
  std::ranges::for_each(metrics_, observe);
  if (task_.predicts_tokens)
    score.stats.emplace(kSignals,
                        noise_stats(noise_of_tokens(score.stats.find(kTokenStatistic)->second)));
  observe(&Metrics::at(MetricId::kNoise));  // Fallbacks go by it, whatever the task.
  return score;
}

std::map<std::string, double> Scorer::estimates(const Scores& scores) const {
  std::map<std::string, double> all;
  for (const Metric* metric : metrics_)
    all[metric->info().name] = metric->reduce(stats_of(scores, metric->statistic()));
  return all;
}

Fidelity Scorer::measure(const Scores& scores, double confidence) const {
  Fidelity fidelity{.distinct = count(without_copies(scores).value_or(scores)),
                    .confidence = confidence};
  fidelity.near_copies = scores.size() - fidelity.distinct.samples;
  for (const Metric* metric : metrics_) {
    const std::vector<const Stats*> stats = stats_of(scores, metric->statistic());
    if (const std::optional<stats::Interval> interval = interval_of(*metric, scores, confidence)) {
      fidelity.intervals[metric->info().name] = *interval;
    } else {
      fidelity.numbers[metric->info().name] = metric->reduce(stats);
    }
    fidelity.numbers.merge(metric->details(stats));
  }
  return fidelity;
}

std::map<std::string, stats::Interval> Scorer::own_figures(const Scores& scores,
                                                           double confidence) const {
  const Scores distinct = without_copies(scores).value_or(Scores());
  std::map<std::string, stats::Interval> figures;
  for (const Metric* metric : metrics_) {
    const auto figure = [&](const Scores& some) {
      return metric->own_figure(stats_of(some, metric->statistic()), confidence);
    };
    std::optional<stats::Interval> all =
        metric->info().drop_in.empty() ? std::nullopt : figure(scores);
    if (!all) continue;
    const stats::Interval few = distinct.empty() ? *all : figure(distinct).value_or(*all);
    figures[metric->info().drop_in] = {all->estimate, std::min(all->low, few.low),
                                       std::max(all->high, few.high)};
  }
  return figures;
}

ClassFigures Scorer::by_class(const Scores& scores) const {
  for (const Metric* metric : metrics_) {
    std::vector<ClassFigure> classes =
        metric->by_class(stats_of(scores, metric->statistic()), task_);
    if (!classes.empty()) return {metric->info().drop_in, std::move(classes)};
  }
  return {};
}

SampleCount Scorer::count(const Scores& scores) const {
  SampleCount count{scores.size()};
  for (const Metric* metric : metrics_) {
    const std::optional<double> span =
        scores.empty() ? 1 : metric->span(stats_of(scores, metric->statistic()));
    if (span) count.spans[metric->info().name] = *span;
  }
  for (const Score& score : scores) {
    const auto found =
        std::ranges::find_if(score.stats, [](const auto& entry) { return entry.second.by_row; });
    if (found != score.stats.end()) count.rows += found->second.tables[0].dim(0);
  }
  return count;
}

std::optional<stats::Interval> interval_of(const Metric& metric, const Scores& scores,
                                           double confidence) {
  const std::optional<stats::Interval> all =
      metric.interval(stats_of(scores, metric.statistic()), confidence);
  const Scores distinct = all ? without_copies(scores).value_or(Scores()) : Scores();
  if (!all || distinct.empty()) return all;
  const stats::Interval few =
      metric.interval(stats_of(distinct, metric.statistic()), confidence).value_or(*all);
  if (metric.info().better == Better::kHigher) return lower_of(*all, few);
  return stats::Interval{std::max(all->estimate, few.estimate), std::min(all->low, few.low),
                         std::max(all->high, few.high)};
}

}  // namespace onnxtune::tasks

#include "tasks/own_score.h"

#include <cmath>
#include <mutex>

#include "base/own_arrays.h"
#include "stats/intervals.h"
#include "tasks/set_metric.h"

namespace onnxtune::tasks {
namespace {

struct OwnScores {
  double reference = 0;
  double value = 0;
};

MetricInfo own_info(const OwnScore& own) {
  return {"own_score_drop", one_line(own.name) + " drop", Unit::kNumber, Better::kLower};
}

constexpr MetricTraits kOwnTraits{.coverage = Coverage::kEverything, .growth = 0.5, .opaque = true};

template <typename Function>
auto call_own(const Function& function, const Observation& seen, const Tensors& outputs) {
  const data::Example& example = seen.example;
  const std::vector<ValueInfo> own(seen.task.outputs.begin(),
                                   seen.task.outputs.begin() + std::ssize(seen.task.roles));
  const auto arrays = [&](const Tensors& all) {
    return to_arrays(own, Tensors(all.begin(), all.begin() + std::ssize(own)));
  };
  return function({example.name, example.index, example.from_holdout, arrays(outputs),
                   arrays(seen.reference), data::classes_of(example.truth)});
}

class OwnScoreDrop : public Metric {
 public:
  explicit OwnScoreDrop(OwnScore own) : Metric(own_info(own), kOwnTraits), own_(std::move(own)) {}

  /// Outputs whose score is no finite number lose the whole span.
  Stats observe(const Observation& seen) const override {
    const double reference = reference_score(seen);
    const double value = &seen.outputs == &seen.reference ? reference : measure(seen, seen.outputs);
    return Stats().add<OwnScores>(
        {{reference, std::isfinite(value) ? value : reference - own_.span}});
  }

  double reduce(StatsList stats) const override { return stats::estimate_mean(drops(stats)).mean; }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    return stats::bounded_mean_interval(drops(stats), own_.span, confidence);
  }

  std::map<std::string, double> details(StatsList stats) const override {
    double sum = 0;
    for (const Stats* sample : stats) sum += sample->rows<OwnScores>()[0].reference;
    return {{"reference_own_score", sum / static_cast<double>(stats.size())}};
  }

  /// Nothing is known of how the score follows the outputs, so this goes by the drops alone.
  double forecast(StatsList stats, const Outlook& outlook) const override {
    const auto [mean, deviation] = stats::estimate_mean(drops(stats));
    const auto tested = static_cast<double>(outlook.held_out);
    double expected = std::max(mean, 0.0) +
                      deviation * std::sqrt(1 / static_cast<double>(stats.size()) + 1 / tested);
    double allowed = outlook.limit;
    if (const std::optional<double> confidence = outlook.confidence) {
      expected += stats::student_quantile(*confidence, tested) * deviation / std::sqrt(tested);
      allowed -= own_.span * stats::proportion_interval(0, outlook.held_out, *confidence).high;
    }
    return share_used(expected, allowed);
  }

  size_t samples_needed(double limit, double confidence,
                        const SampleCount& /*seen*/) const override {
    return std::max(stats::kMinRatioSamples,
                    stats::flawless_trials_needed(limit / own_.span, confidence));
  }

 private:
  static std::vector<double> drops(StatsList stats) {
    std::vector<double> all;
    for (const Stats* sample : stats)
      all.push_back(sample->rows<OwnScores>()[0].reference - sample->rows<OwnScores>()[0].value);
    return all;
  }

  double measure(const Observation& seen, const Tensors& outputs) const {
    return call_own(own_.measure, seen, outputs);
  }

  double reference_score(const Observation& seen) const {
    const std::pair key(seen.example.from_holdout, seen.example.index);
    if (const std::scoped_lock lock(mutex_); known_.contains(key)) return known_.at(key);
    const double value = measure(seen, seen.reference);
    if (!std::isfinite(value)) {
      throw input_error("{}: the reference's {} is {}; it must be a number for every sample",
                        seen.example.name, own_.name, value);
    }
    const std::scoped_lock lock(mutex_);
    return known_[key] = value;
  }

  OwnScore own_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<bool, size_t>, double> known_;
};

class OwnSetScoreDrop : public SetMetric {
 public:
  explicit OwnSetScoreDrop(OwnScore own)
      : SetMetric(own_info(own), kOwnTraits), own_(std::move(own)) {}

  Stats observe(const Observation& seen) const override {
    return Stats()
        .add(call_own(own_.keep, seen, seen.reference))
        .add(call_own(own_.keep, seen, seen.outputs));
  }

  std::map<std::string, double> details(StatsList stats) const override {
    const double reference = plain_figure(stats, Side::kReference);
    if (!std::isfinite(reference))
      throw input_error("the reference's {} is {}; it must be a number", own_.name, reference);
    return {{"reference_own_score", reference}};
  }

  std::optional<double> span(StatsList /*stats*/) const override { return own_.span; }

 private:
  /// A model whose score is no finite number loses the whole span.
  Figure figure_of(StatsList stats, Side side) const override {
    const auto score = [this, stats](stats::Weights weights, Side whose) {
      std::vector<std::span<const double>> kept;
      for (size_t i = 0; i < stats.size(); ++i)
        kept.insert(kept.end(), weights[i], stats[i]->rows<double>(std::to_underlying(whose)));
      return own_.reduce(kept);
    };
    return [this, score, side](stats::Weights weights) {
      const double value = score(weights, side);
      return std::isfinite(value) ? value : score(weights, Side::kReference) - own_.span;
    };
  }

  OwnScore own_;
};

}  // namespace

std::shared_ptr<const Metric> own_score_metric(const OwnScore& own) {
  if (own.measure) return std::make_shared<OwnScoreDrop>(own);
  return std::make_shared<OwnSetScoreDrop>(own);
}

}  // namespace onnxtune::tasks

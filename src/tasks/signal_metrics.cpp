#include <algorithm>

#include "tasks/directions.h"
#include "tasks/signals.h"

// The metrics of floating-point outputs. With several, each figure and each end of its interval is
// that of the worst.

namespace onnxtune::tasks {
namespace {

/// A figure of one signal, for each sample.
template <typename Figure>
std::vector<double> figures_of(StatsList stats, size_t signal, const Figure& figure) {
  std::vector<double> figures;
  for (const Stats* sample : stats) figures.push_back(figure(sample->rows<SignalScore>()[signal]));
  return figures;
}

stats::Interval worst_sqnr(StatsList stats, double confidence, bool only_side_outputs) {
  stats::Interval worst{stats::kExactDb, stats::kExactDb, stats::kExactDb};
  const std::span<const SignalScore> signals = stats[0]->rows<SignalScore>();
  for (size_t i = 0; i < signals.size(); ++i) {
    if (only_side_outputs && !signals[i].is_side_output) continue;
    const stats::Interval ratio = stats::ratio_interval(
        figures_of(stats, i, [](const SignalScore& score) { return score.power.noise; }),
        figures_of(stats, i, [](const SignalScore& score) { return score.power.signal; }),
        confidence);
    worst = lower_of(
        worst, {stats::to_db(ratio.estimate), stats::to_db(ratio.high), stats::to_db(ratio.low)});
  }
  return worst;
}

struct Sqnr : SignalMetric {
  Sqnr()
      : SignalMetric({"sqnr_db", "SQNR", Unit::kDecibels, Better::kHigher, "min-sqnr", "30",
                      "Signal to noise in dB, on each float output", stats::kExactDb}) {}

  double reduce(StatsList stats) const override { return stats::to_db(noise_of(stats).worst); }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    return worst_sqnr(stats, confidence, /*only_side_outputs=*/false);
  }

  std::map<std::string, double> details(StatsList stats) const override {
    const std::optional<ChannelNoise> worst = noise_of(stats).worst_channel;
    if (!worst) return {};
    return {{"worst_channel_sqnr_db", stats::to_db(worst->ratio)},
            {"worst_channel", static_cast<double>(worst->channel)},
            {"worst_channel_output", static_cast<double>(worst->output)}};
  }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    const double bound = outlook.bound ? stats::from_db(*outlook.bound) : 0;
    return share_used(std::max(bound, noise_of(stats).guarded()), stats::from_db(outlook.limit));
  }
};

/// It guards the outputs that a limit on answers leaves unchecked.
struct SideSqnr : SignalMetric {
  SideSqnr() : SignalMetric({"other_sqnr_db", "SQNR of the other outputs", Unit::kDecibels}) {}

  bool applies(const Task& task) const override {
    return std::ranges::any_of(task.signals,
                               [&](const Signal& signal) { return task.is_side_output(signal); });
  }

  double reduce(StatsList stats) const override {
    return stats::to_db(noise_of(stats).side.value_or(0));
  }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    return worst_sqnr(stats, confidence, /*only_side_outputs=*/true);
  }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    const double bound = outlook.bound ? stats::from_db(*outlook.bound) : 0;
    return share_used(std::max(bound, noise_of(stats).side.value_or(0)),
                      stats::from_db(outlook.limit));
  }
};

struct Cosine : SignalMetric {
  Cosine()
      : SignalMetric({"cosine", "cosine", Unit::kNumber, Better::kHigher, "min-cosine", "0.99",
                      "Mean cosine similarity, for embeddings"}) {}

  double reduce(StatsList stats) const override {
    double worst = 1;
    for (size_t i = 0; i < stats[0]->rows<SignalScore>().size(); ++i)
      worst = std::min(
          worst,
          stats::estimate_mean(figures_of(stats, i, std::mem_fn(&SignalScore::cosine))).mean);
    return worst;
  }

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    stats::Interval worst{1, 1, 1};
    for (size_t i = 0; i < stats[0]->rows<SignalScore>().size(); ++i) {
      const stats::Interval gap = stats::ratio_interval(
          figures_of(stats, i, [](const SignalScore& score) { return 1 - score.cosine; }),
          std::vector(stats.size(), 1.0), confidence);
      worst = lower_of(worst, {1 - gap.estimate, std::max(-1.0, 1 - gap.high), 1 - gap.low});
    }
    return worst;
  }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    return share_used(1 - outlook.bound.value_or(reduce(stats)), 1 - outlook.limit);
  }
};

/// Plans are ranked by it wherever more than answers counts. It adds up over layers.
struct NoisePower : SignalMetric {
  NoisePower()
      : SignalMetric({"noise", "noise", Unit::kNumber, Better::kLower},
                     {.always_reported = false}) {}

  double reduce(StatsList stats) const override {
    const Noise noise = noise_of(stats);
    return std::max(noise.total, noise.guarded());
  }

  std::vector<Tensors> directions(const Task& task,
                                  std::span<const Tensors> references) const override {
    return noise_directions(task, references);
  }
};

const Metrics::Add<Sqnr> sqnr_metric(MetricId::kSqnr);
const Metrics::Add<SideSqnr> side_sqnr_metric(MetricId::kSideSqnr);
const Metrics::Add<Cosine> cosine_metric(MetricId::kCosine);
const Metrics::Add<NoisePower> noise_metric(MetricId::kNoise);

}  // namespace
}  // namespace onnxtune::tasks

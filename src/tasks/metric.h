#pragma once

#include "base/registry.h"
#include "data/example.h"
#include "onnxtune/metric.h"
#include "stats/intervals.h"
#include "tasks/rows.h"
#include "tasks/score.h"

namespace onnxtune::tasks {

/// What a model and its reference gave for one example.
struct Observation {
  const Task& task;
  const data::Example& example;
  const Tensors& reference;
  const Tensors& outputs;
  const MatchedRows& matched;  ///< The same two, as values and ids are compared.
};

/// Which outputs a limit on a metric vouches for. The others get a default limit, a guard.
enum class Coverage : std::uint8_t { kAnswers, kSignals, kEverything };

/// What the search may assume of a metric.
struct MetricTraits {
  Coverage coverage = Coverage::kSignals;
  /// Its loss grows as this power of the error. Flips follow the size of a shift in the outputs,
  /// and errors follow its square.
  double growth = 1;
  bool always_reported = true;  ///< Otherwise it is only reported where it has a limit.
  /// Nothing is known of how it follows the outputs, nor whether it is what an earlier run had. Its
  /// scores are not cached, and no plan is judged by a first look.
  bool opaque = false;
  bool slow = false;  ///< Too slow to observe for each probe of a layer.
};

/// The held-out test that a forecast is for.
struct Outlook {
  double limit = 0;
  std::optional<double> confidence;
  size_t held_out = 0;  ///< Samples.
  /// With a confidence and enough samples, the bad end of the interval on the samples in hand.
  std::optional<double> bound;
};

struct SampleCount {
  size_t samples = 0;
  size_t rows = 0;  ///< Of their batches, if a metric goes by rows; otherwise 0.
  std::map<std::string, double> spans;  ///< See Metric::span(), by the metric's name.
};

/// A task's own metric on one class.
struct ClassFigure {
  std::string name;
  size_t count = 0;  ///< Of the class in the labels.
  double reference = 0;
  double value = 0;
};

/// A measure of how close a model is to its reference. It keeps a few numbers of each sample, and
/// reduces those of any multiset of samples. It is called from several threads at once. Several may
/// share one MetricInfo, if at most one of them applies to any task.
class Metric {
 public:
  explicit Metric(MetricInfo info, MetricTraits traits = {})
      : info_(std::move(info)), traits_(traits) {}
  Metric(const Metric&) = delete;
  Metric& operator=(const Metric&) = delete;
  virtual ~Metric() = default;

  const MetricInfo& info() const { return info_; }
  const MetricTraits& traits() const { return traits_; }

  virtual bool applies(const Task& /*task*/) const { return true; }
  /// The metric that a limit on this one is tested by. Throws InputError, naming `model`, if none.
  virtual const Metric& for_limit(const Task& task, const std::string& model) const;

  /// The name of what observe() gives. Metrics that have the same one share a single call.
  virtual std::string_view statistic() const { return info_.name; }
  virtual Stats observe(const Observation& seen) const = 0;
  virtual double reduce(StatsList stats) const = 0;
  /// A metric that can have a limit must have an interval.
  virtual std::optional<stats::Interval> interval(StatsList /*stats*/,
                                                  double /*confidence*/) const {
    return std::nullopt;
  }
  /// More figures to report, by name.
  virtual std::map<std::string, double> details(StatsList /*stats*/) const { return {}; }
  /// For a drop in a task's own metric: that metric itself, and the same for each class.
  virtual std::optional<stats::Interval> own_figure(StatsList /*stats*/,
                                                    double /*confidence*/) const {
    return std::nullopt;
  }
  virtual std::vector<ClassFigure> by_class(StatsList /*stats*/, const Task& /*task*/) const {
    return {};
  }
  /// How much of the figure is lost for each share of the samples that is ruined, if that depends
  /// on the samples.
  virtual std::optional<double> span(StatsList /*stats*/) const { return std::nullopt; }

  /// The share of the limit that the model should use in that test: 0 if it is perfect, and 1 if it
  /// just passes. The default suits a loss that is 0 for a perfect model.
  virtual double forecast(StatsList stats, const Outlook& outlook) const;
  /// For a metric that few samples move: the least that a model with that KL divergence should be
  /// taken to lose, whatever they show.
  virtual double least_loss(double /*divergence*/) const { return 0; }
  /// The fewest samples like `seen` on which a flawless model is certified; SIZE_MAX for never.
  virtual size_t samples_needed(double /*limit*/, double /*confidence*/,
                                const SampleCount& /*seen*/) const {
    return stats::kMinRatioSamples;
  }
  /// Whether more samples would hardly move the forecast.
  virtual bool has_converged(StatsList /*stats*/) const { return false; }
  /// For a metric that close calls decide: about what share of them may change within the limit.
  /// The search then runs those, and lets a few of the others stand for the rest.
  virtual std::optional<double> share_at_risk(double /*limit*/) const { return std::nullopt; }
  /// For a metric that grows with the square of a small error: a random direction for each output
  /// of each sample, or an undefined tensor. On average, the metric is then the sum over samples of
  /// (directions . errors)^2. Empty if there are none.
  virtual std::vector<Tensors> directions(const Task& /*task*/,
                                          std::span<const Tensors> /*references*/) const {
    return {};
  }
  /// How close a call the sample is for the reference, if that can be said.
  virtual std::optional<float> margin(const Stats& /*stats*/) const { return std::nullopt; }

 private:
  MetricInfo info_;
  MetricTraits traits_;
};

inline double share_used(double used, double allowed) {
  return used <= 0 ? 0 : used / std::max(allowed, 1e-30);
}

/// The registry of built-in metrics, in the order in which limits are listed.
enum class MetricId : std::uint8_t {
  kAgreement,
  kBoxAgreement,
  kPositionAgreement,
  kTokenAgreement,
  kAccuracyDrop,
  kF1Drop,
  kMapDrop,
  kMap50Drop,
  kMiouDrop,
  kSpearmanDrop,
  kWerDrop,
  kCerDrop,
  kKl,
  kPositionKl,
  kTokenKl,
  kPerplexityRise,
  kSqnr,
  kCosine,
  kSideSqnr,
  kIdAgreement,
  kSideAgreement,
  kForegroundAgreement,
  kRowAgreement,
  kDivergence,
  kPositionDivergence,
  kTokenDivergence,
  kDissimilarity,
  kBoxError,
  kNoise,
};

using Metrics = Registry<MetricId, Metric>;

/// Of the metrics that share its MetricInfo, the one that applies; or else the first.
const Metric& metric_for(const Task& task, const MetricInfo& info);

// Those that several metrics share.
MetricInfo agreement_info();
MetricInfo kl_info();
MetricInfo divergence_info();

}  // namespace onnxtune::tasks

#pragma once

#include "stats/bootstrap.h"
#include "tasks/metric.h"

namespace onnxtune::tasks {

/// Which model a figure is of.
enum class Side : std::uint8_t { kReference, kModel };

/// What a model loses of a figure that only a whole set of samples has, such as mAP. Its interval
/// is paired: both models are scored on each resample.
class SetMetric : public Metric {
 public:
  /// The drop in the task's own metric of that name. `change` is the word for it in labels.
  SetMetric(const std::string& name, const std::string& label, const char* change = "drop");

  const Metric& for_limit(const Task& task, const std::string& model) const override;
  double reduce(StatsList stats) const override;
  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override;
  std::map<std::string, double> details(StatsList stats) const override;
  std::optional<stats::Interval> own_figure(StatsList stats, double confidence) const override;
  /// By default the reference's figure, all of which a ruined sample loses.
  std::optional<double> span(StatsList stats) const override;
  double forecast(StatsList stats, const Outlook& outlook) const override;
  size_t samples_needed(double limit, double confidence, const SampleCount& seen) const override;

 protected:
  SetMetric(MetricInfo info, MetricTraits traits) : Metric(std::move(info), traits) {}

  using Figure = std::function<double(stats::Weights)>;
  /// Does all the work that does not depend on the weights. The result may refer to `stats`.
  virtual Figure figure_of(StatsList stats, Side side) const = 0;
  /// The share of span() that a model which changed so much tends to lose. On few samples that
  /// says more than the loss itself, which is mostly luck.
  virtual std::optional<double> likely_loss(StatsList /*stats*/) const { return std::nullopt; }
  /// How far chance moves the figure, even if no resample shows it.
  virtual double least_chance(StatsList stats) const;
  virtual double least_figure() const { return 0; }

  double plain_figure(StatsList stats, Side side) const;
  stats::Bootstrap resampled_figure(StatsList stats) const;

 private:
  stats::Bootstrap resampled_drop(StatsList stats, size_t resamples) const;
};

/// The error for a limit on a task's own metric that does not apply.
InputError unmeasured_drop(const Task& task, const MetricInfo& info, const std::string& model);

}  // namespace onnxtune::tasks

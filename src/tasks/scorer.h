#pragma once

#include <memory>

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// How close a model is to its reference, by each metric's name.
struct Fidelity {
  SampleCount distinct;  ///< It has no samples if all are near-copies.
  size_t near_copies = 0;
  double confidence = 0;
  std::map<std::string, stats::Interval> intervals;
  std::map<std::string, double> numbers;  ///< Of metrics that have no interval, and details.
};

struct ClassFigures {
  std::string metric;
  std::vector<ClassFigure> classes;
};

/// Compares outputs with the reference's by every metric that suits a task. Every command that
/// judges a model has one.
class Scorer {
 public:
  /// Of the budget, it only takes which further metrics are wanted.
  explicit Scorer(Task task, const Budget& budget = {});

  const Task& task() const { return task_; }
  /// Of what score() observes. Empty if a metric is opaque, so that its scores must not be cached.
  std::string cache_key() const;
  /// The same without the metrics that are slow, or may be.
  Scorer for_probes() const;

  Score score(const data::Example& example, const Tensors& reference, const Tensors& outputs) const;
  std::map<std::string, double> estimates(const Scores& scores) const;
  Fidelity measure(const Scores& scores, double confidence) const;
  /// The task's own metrics, such as mAP, by their names.
  std::map<std::string, stats::Interval> own_figures(const Scores& scores, double confidence) const;
  /// By the first of those that has classes.
  ClassFigures by_class(const Scores& scores) const;
  SampleCount count(const Scores& scores) const;

 private:
  Task task_;
  std::shared_ptr<const Metric> own_;
  std::vector<const Metric*> metrics_;
};

/// Where there are near-copies, each figure is the worse of those with and without them.
std::optional<stats::Interval> interval_of(const Metric& metric, const Scores& scores,
                                           double confidence);

}  // namespace onnxtune::tasks

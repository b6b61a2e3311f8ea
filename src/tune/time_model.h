#pragma once

#include "tune/cost_model.h"

namespace onnxtune::tuning {

/// `format` from layer `first` up to `end` where it is allowed, and fp32 elsewhere.
quant::Plan window_plan(const formats::SearchSpace& space, Format format, size_t first, size_t end);

/// Predicts a plan's time, as a share of the float model's: what its int8 layers save, against
/// what it costs to convert the tensors at their borders.
class TimeModel {
 public:
  /// Measures what each layer saves on this engine, which no count of multiplications would show.
  /// If the timer cannot time, the cost model predicts.
  TimeModel(const formats::Prepared& model, const eval::Evaluator& evaluator,
            const eval::Timer& timer, Format format);

  /// The layers that begin stretches of about equal work, and the number of layers.
  const std::vector<size_t>& cuts() const { return cuts_; }
  /// Whether the plans that are in int8 from each cut to the end were timed.
  bool timed_cuts() const { return timed_cuts_; }
  double predict(const quant::Plan& plan) const;

 private:
  /// How many values are in each tensor that crosses a border.
  std::vector<double> border_values(const quant::Plan& plan) const;
  double border_time(const quant::Plan& plan) const;
  /// From profiles of the float model, of all in int8, and of a plan that has many borders. False
  /// if the engine has none that tell conversions from the rest.
  bool read_profiles(const eval::Evaluator& evaluator, const eval::Timer& timer, Format format);
  /// From the differences between timed plans.
  void time_stretches(std::vector<double> work, const eval::Timer& timer, exec::Executor& executor,
                      Format format);

  const formats::Prepared* model_;
  std::optional<CostModel> costs_;
  double total_work_ = 0;
  std::vector<size_t> cuts_;
  std::vector<double> gains_;
  double each_border_ = 0;
  double each_value_ = 0;  ///< That crosses a border.
  bool timed_cuts_ = false;
};

}  // namespace onnxtune::tuning

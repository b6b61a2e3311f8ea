#pragma once

#include "eval/timer.h"
#include "formats/prepared.h"

namespace onnxtune::tuning {

/// `format` from layer `first` up to `end` where it is allowed, and fp32 elsewhere.
quant::Plan window_plan(const formats::SearchSpace& space, Format format, size_t first, size_t end);

/// Predicts a plan's time, as a share of the float model's: what its int8 layers save, against
/// what it costs to convert the tensors at their borders.
class TimeModel {
 public:
  /// Times plans that are in int8 from some layer to the end. Their differences show what each
  /// stretch saves on this engine, which no count of multiplications would.
  TimeModel(const formats::Prepared& model, const eval::Timer& timer, exec::Executor& executor,
            Format format);

  /// The layers at which the timed plans began, and the number of layers.
  const std::vector<size_t>& cuts() const { return cuts_; }
  double border_time(const quant::Plan& plan) const;
  double predict(const quant::Plan& plan) const;

 private:
  const formats::Prepared* model_;
  double total_work_ = 0;
  std::vector<size_t> cuts_;
  std::vector<double> gains_;
};

}  // namespace onnxtune::tuning

#pragma once

#include "tune/workbench.h"

namespace onnxtune {

/// int8 from layer `first` up to `end` where it is allowed, and fp32 elsewhere.
Plan int8_window(const Network& network, size_t first, size_t end);

/// Predicts a plan's time, as a share of the float model's: what its int8 layers save, against
/// what it costs to convert the tensors at their borders.
class TimeModel {
 public:
  /// Times plans that are in int8 from some layer to the end. Their differences show what each
  /// stretch saves on this engine, which no count of multiplications would.
  explicit TimeModel(const Workbench& bench);

  /// The layers at which the timed plans began, and the number of layers.
  const std::vector<size_t>& cuts() const { return cuts_; }
  double border_time(const Plan& plan) const;
  double predict(const Plan& plan) const;

 private:
  const Workbench* bench_;
  double total_work_ = 0;
  std::vector<size_t> cuts_;
  std::vector<double> gains_;
};

}  // namespace onnxtune

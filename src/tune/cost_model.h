#pragma once

#include "eval/timer.h"
#include "formats/prepared.h"
#include "quant/regions.h"

namespace onnxtune::tuning {

/// Stands in for timing, where the device cannot be timed. docs/targets.md states it.
class CostModel {
 public:
  /// The network must outlive it.
  explicit CostModel(const quant::Network& network);

  /// As a share of the float model's cost.
  double ratio(const quant::Plan& plan, const quant::Regions& regions) const;
  double ratio(const quant::Plan& plan) const { return ratio(plan, find_regions(*network_, plan)); }

 private:
  /// A float activation.
  struct Link {
    std::optional<size_t> producer;
    std::vector<size_t> readers;
    bool is_output = false;
    double values = 0;
  };

  const quant::Network* network_;
  std::vector<double> work_;  ///< By node, for each byte of its width.
  std::vector<Link> links_;
};

/// A quick timing; or the cost model's ratio, if the timer cannot time.
eval::Latency latency_of(const formats::Prepared& model, const eval::Timer& timer,
                         const quant::Plan& plan);

}  // namespace onnxtune::tuning

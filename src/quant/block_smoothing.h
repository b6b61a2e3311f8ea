#pragma once

#include "quant/rounding.h"

namespace onnxtune::quant {

struct BlockSmoothing {
  std::vector<float> factors;  ///< As those of smoothing_factors(); empty for none.
  double input_cost = 0;       ///< The squared error in the output, if the input's blocks are int8.
};

/// Loud inputs make the steps of their block coarse, and the errors of their weights costly. This
/// tries turning them down and their weights up (AWQ), by rounding a few channels. With
/// `may_smooth` false, it only gives the cost.
BlockSmoothing block_smoothing(const Tensor& weight, const graph::WeightLayout& layout,
                               const Hessian& hessian, const ErrorModel& model, Blocks shape,
                               bool may_smooth);

}  // namespace onnxtune::quant

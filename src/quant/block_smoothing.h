#pragma once

#include "quant/rounding.h"

namespace onnxtune::quant {

struct BlockSmoothing {
  std::vector<float> factors;  ///< As those of smoothing_factors(); empty for none.
  double input_cost = 0;       ///< The squared error in the output, if the input's blocks are int8.
};

/// Loud inputs make the steps of their block coarse, and the errors of their weights costly. This
/// tries turning them down and their weights up (AWQ), by rounding a few channels. With
/// a table, it only gives the cost.
BlockSmoothing block_smoothing(const Tensor& weight, const graph::WeightLayout& layout,
                               const Hessian& hessian, const ErrorModel& model, Blocks shape,
                               ErrorUse use);

/// The mean of the input, if that is most of it, as before the output layer of GPT-2; or else
/// empty. It would otherwise use up the precision of both the input and the weight.
std::vector<float> dominant_mean(const Hessian& hessian);

}  // namespace onnxtune::quant

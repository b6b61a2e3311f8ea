#pragma once

#include "eval/tensor_errors.h"
#include "tune/explore.h"

// SeQTO's method (arXiv:2507.12196): quantize everything, then return layers to float one by one.

namespace onnxtune::tuning {

struct RankedTensor {
  std::string name;
  double score = 0;  ///< From 0 to 1, for the most damaged.
};

/// Rounded activations, worst first, by half their local and half their accumulated error, each in
/// dB and min-max scaled.
std::vector<RankedTensor> rank_activations(const std::map<std::string, eval::TensorError>& errors);

/// Adds a point for each step, until one meets the budget or no layer is left.
void explore_stepwise(const formats::Prepared& model, const eval::Evaluator& evaluator,
                      const eval::Timer& timer, const Goal& goal, std::vector<Point>& points);

}  // namespace onnxtune::tuning

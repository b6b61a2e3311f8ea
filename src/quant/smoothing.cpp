#include "quant/smoothing.h"

#include <cmath>

#include "quant/rounding.h"

namespace onnxtune::quant {
namespace {

/// The squared error in the output from rounding the input and the weight, to nearest.
double rounding_error(std::span<const float> weight, const graph::WeightLayout& layout,
                      const Hessian& hessian, const ErrorModel& model,
                      std::span<const float> factors) {
  double reach = 0;
  double loudness = 0;
  for (size_t column = 0; column < layout.columns; ++column) {
    reach = std::max(reach, double{hessian.peak(column)} * factors[column]);
    loudness += double{model.loudness[column]} * factors[column] * factors[column];
  }
  double total = 0;
  for (size_t channel = 0; channel < layout.rows; ++channel) {
    double power = 0;
    double largest = 0;
    for (size_t column = 0; column < layout.columns; ++column) {
      const double value = std::abs(weight[layout.index(channel, column)] / factors[column]);
      power += value * value;
      largest = std::max(largest, value);
    }
    total += power * std::pow(reach / 127, 2) + loudness * std::pow(largest / weight_limit(7), 2);
  }
  return total / 12;
}

}  // namespace

std::vector<float> smoothing_factors(const Tensor& weight, const graph::WeightLayout& layout,
                                     const Hessian& hessian, const ErrorModel& model) {
  const std::span<const float> values = weight.values<float>();
  float loudest = 0;
  for (size_t column = 0; column < layout.columns; ++column)
    loudest = std::max(loudest, hessian.peak(column));
  std::vector<float> factors(layout.columns);
  for (size_t column = 0; column < layout.columns; ++column) {
    float largest = 1e-12F;
    for (size_t channel = 0; channel < layout.rows; ++channel) {
      largest = std::max(largest, std::abs(values[layout.index(channel, column)]));
    }
    // A channel that was silent in calibration must not be turned up without limit.
    factors[column] = std::sqrt(largest / std::max({hessian.peak(column), loudest / 1000, 1e-12F}));
  }
  const double before =
      rounding_error(values, layout, hessian, model, std::vector<float>(layout.columns, 1));
  if (2 * rounding_error(values, layout, hessian, model, factors) >= before) factors.clear();
  return factors;
}

Tensor smoothed_weight(const Tensor& weight, const graph::WeightLayout& layout,
                       std::span<const float> factors) {
  const std::span<const float> values = weight.values<float>();
  std::vector<float> scaled(values.size());
  for (size_t channel = 0; channel < layout.rows; ++channel) {
    for (size_t column = 0; column < layout.columns; ++column) {
      const size_t at = layout.index(channel, column);
      scaled[at] = values[at] / factors[column];
    }
  }
  return {weight.shape(), std::move(scaled)};
}

ErrorModel smoothed_model(ErrorModel model, std::span<const float> factors) {
  for (size_t i = 0; i < factors.size(); ++i) model.loudness[i] *= factors[i] * factors[i];
  for (ErrorFactor& block : model.blocks) {
    const size_t width = block.order.size();
    for (size_t j = 0; j < width; ++j) {
      const float own = factors[block.order[j]];
      block.importance[j] *= own * own;
      for (size_t k = 0; k < j && !block.feedback.empty(); ++k) {
        block.feedback[j * width + k] *= own / factors[block.order[k]];
      }
    }
  }
  return model;
}

}  // namespace onnxtune::quant

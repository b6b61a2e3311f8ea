#include "quant/smoothing.h"

#include <cmath>

#include "quant/kernels.h"

namespace onnxtune::quant {
namespace {

/// So many of each layer's channels stand for the rest.
constexpr size_t kSmoothedChannels = 48;
/// So little error, as a share of the output's power, is not worth the time of a Mul.
constexpr double kHarmlessShare = 1e-3;
/// The typical limit of codes that are held in pairs.
constexpr double kTypicalLimit = 90;

/// The squared error in the output from rounding the input and the weight.
double rounding_error(std::span<const std::vector<float>> channels, const Hessian& hessian,
                      const ErrorModel& model, std::span<const float> factors) {
  double reach = 0;
  double importance = 0;
  for (const ErrorFactor& block : model.blocks) {
    for (const auto& [column, own] : std::views::zip(block.order, block.importance)) {
      reach = std::max(reach, double{hessian.peak(column)} * factors[column]);
      importance += double{own} * factors[column] * factors[column];
    }
  }
  double total = 0;
  for (const std::vector<float>& channel : channels) {
    double power = 0;
    double largest = 0;
    for (size_t column = 0; column < channel.size(); ++column) {
      const double value = std::abs(channel[column] / factors[column]);
      power += value * value;
      largest = std::max(largest, value);
    }
    total += power * std::pow(reach / 127, 2) + importance * std::pow(largest / kTypicalLimit, 2);
  }
  return total / 12;
}

void raise_to_column_peaks(const Layer& layer, std::span<float> largest) {
  const graph::WeightLayout& layout = layer.layout;
  const std::span<const float> values = layer.weight.values<float>();
  std::vector<float> peaks(layout.columns);
  if (!layout.transposed)
    column_peaks({values.data(), layout.rows, layout.columns, layout.columns}, peaks);
  for (size_t column = 0; column < layout.columns; ++column) {
    if (layout.transposed) {
      const auto [low, high] = finite_range(values.subspan(column * layout.rows, layout.rows));
      peaks[column] = std::max(-low, high);
    }
    largest[column] = std::max(largest[column], std::abs(peaks[column]));
  }
}

}  // namespace

std::vector<float> smoothing_factors(std::span<const Layer* const> readers, const Hessian& hessian,
                                     const ErrorModel& model) {
  const size_t columns = model.loudness.size();
  std::vector<float> largest(columns, 1e-12F);
  std::vector<std::vector<float>> channels;
  for (const Layer* layer : readers) {
    raise_to_column_peaks(*layer, largest);
    const graph::WeightLayout& layout = layer->layout;
    for (size_t row = 0; row < layout.rows; row += layout.rows / kSmoothedChannels + 1) {
      std::vector<float>& channel = channels.emplace_back();
      for (size_t column = 0; column < columns; ++column)
        channel.push_back(layer->weight.values<float>()[layout.index(row, column)]);
    }
  }
  float loudest = 0;
  for (size_t column = 0; column < columns; ++column)
    loudest = std::max(loudest, hessian.peak(column));

  std::vector<float> best;
  std::vector<float> factors(columns, 1);
  double to_beat = rounding_error(channels, hessian, model, factors) / 2;
  double signal = 0;
  for (const std::vector<float>& channel : channels) {
    for (size_t column = 0; column < columns; ++column)
      signal += double{channel[column]} * channel[column] * model.loudness[column];
  }
  if (2 * to_beat < kHarmlessShare * signal) return best;
  for (const float strength : {0.5F, 0.65F, 0.8F}) {
    for (size_t column = 0; column < columns; ++column) {
      // A channel that was silent in calibration must not be turned up without limit.
      const float peak = std::max({hessian.peak(column), loudest / 1000, 1e-12F});
      factors[column] = std::pow(largest[column], 1 - strength) / std::pow(peak, strength);
    }
    const double error = rounding_error(channels, hessian, model, factors);
    if (error >= to_beat) continue;
    to_beat = error;
    best = factors;
  }
  return best;
}

Tensor smoothed_weight(const Tensor& weight, const graph::WeightLayout& layout,
                       std::span<const float> factors) {
  std::vector<float> scaled(std::from_range, weight.values<float>());
  const size_t length = layout.transposed ? layout.rows : layout.columns;
  for (size_t row = 0; row * length < scaled.size(); ++row) {
    float* values = &scaled[row * length];
    if (layout.transposed) {
      for (const float factor = factors[row]; float& value : std::span(values, length))
        value /= factor;
    } else {
      const std::span<const float> own = factors.subspan(row / layout.rows * length);
      for (size_t i = 0; i < length; ++i) values[i] /= own[i];
    }
  }
  return {weight.shape(), std::move(scaled)};
}

ErrorModel smoothed_model(ErrorModel model, std::span<const float> factors) {
  for (size_t i = 0; i < factors.size(); ++i) model.loudness[i] *= factors[i] * factors[i];
  for (ErrorFactor& block : model.blocks) {
    const size_t width = block.order.size();
    std::vector<float> inverses;
    for (const size_t column : block.order) inverses.push_back(1 / factors[column]);
    for (size_t j = 0; j < width; ++j) {
      const float own = factors[block.order[j]];
      block.importance[j] *= own * own;
      if (block.feedback.empty()) continue;
      for (size_t k = 0; k < j; ++k) block.feedback[j * width + k] *= own * inverses[k];
    }
  }
  return model;
}

}  // namespace onnxtune::quant

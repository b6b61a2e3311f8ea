#include "quant/block_smoothing.h"

#include <cmath>
#include <numeric>

#include "quant/smoothing.h"

namespace onnxtune::quant {
namespace {

constexpr size_t kTrialChannels = 32;
/// The Mul that smooths an input takes time, so it must leave at most this share of the error;
constexpr double kWorthSmoothing = 0.8;
/// and this share of the output's power is too little error to matter.
constexpr double kHarmlessError = 2e-4;
/// The mean square of the largest of a few dozen normal values, over that of one.
constexpr double kPeakPower = 6;

struct Columns {
  std::vector<double> input_power;
  std::vector<double> weight_power;  ///< Summed over all channels.
};

double input_rounding_cost(const Columns& columns, std::span<const float> factors, size_t width) {
  double cost = 0;
  for (size_t first = 0; first < factors.size(); first += width) {
    double loudest = 0;
    double inputs = 0;
    double weights = 0;
    for (size_t i = first; i < first + width; ++i) {
      const double square = double{factors[i]} * factors[i];
      loudest = std::max(loudest, columns.input_power[i] * square);
      inputs += columns.input_power[i] * square;
      weights += columns.weight_power[i] / square;
    }
    cost += std::min(inputs, kPeakPower * loudest) * weights / (12.0 * 127 * 127);
  }
  return cost;
}

std::vector<float> factors_for(const Columns& columns, double strength) {
  std::vector<double> sorted = columns.input_power;
  std::ranges::sort(sorted);
  const double median = std::max(sorted[sorted.size() / 2], 1e-30);
  std::vector<float> factors;
  for (const double power : columns.input_power)
    factors.push_back(
        static_cast<float>(std::pow(std::clamp(power / median, 0.1, 1e6), -strength / 2)));
  return factors;
}

}  // namespace

std::vector<float> dominant_mean(const Hessian& hessian) {
  constexpr double kMostVariance = 0.2;
  std::vector<float> means;
  double variance = 0;
  double power = 0;
  for (size_t block = 0; block < hessian.blocks().size(); ++block) {
    for (size_t i = 0; i < hessian.blocks()[block].width; ++i) {
      means.push_back(static_cast<float>(hessian.mean(0, means.size())));
      variance += hessian.power(0, block, i, true);
      power += hessian.power(0, block, i, false);
    }
  }
  return variance < kMostVariance * power ? means : std::vector<float>();
}

BlockSmoothing block_smoothing(const Tensor& weight, const graph::WeightLayout& layout,
                               const Hessian& hessian, const ErrorModel& model, Blocks shape,
                               ErrorUse use) {
  const graph::WeightLayout trial_layout{.rows = std::min(kTrialChannels, layout.rows),
                                         .columns = layout.columns};
  const double rows_per_trial =
      static_cast<double>(layout.rows) / static_cast<double>(trial_layout.rows);
  Columns columns{.weight_power = std::vector<double>(layout.columns)};
  for (size_t block = 0; block < hessian.blocks().size(); ++block) {
    for (size_t i = 0; i < hessian.blocks()[block].width; ++i)
      columns.input_power.push_back(
          std::max(0.0, hessian.power(0, block, i, use == ErrorUse::kCentredTable)));
  }
  std::vector<float> rows;
  for (size_t row = 0; row < trial_layout.rows; ++row) {
    for (size_t i = 0; i < layout.columns; ++i) {
      const double value = rows.emplace_back(
          weight.values<float>()[layout.index(row * layout.rows / trial_layout.rows, i)]);
      columns.weight_power[i] += value * value * rows_per_trial;
    }
  }
  const Tensor trial = vector_tensor(std::move(rows));
  BlockSmoothing best{.input_cost =
                          input_rounding_cost(columns, factors_for(columns, 0), shape.width)};
  if (use >= ErrorUse::kTable) return best;

  const double plain =
      best.input_cost +
      rows_per_trial * round_in_blocks(trial, trial_layout, {&model, 1}, shape).cost;
  const double signal = std::inner_product(columns.input_power.begin(), columns.input_power.end(),
                                           columns.weight_power.begin(), 0.0);
  if (plain < kHarmlessError * signal) return best;
  double to_beat = kWorthSmoothing * plain;
  for (const double strength : {0.25, 0.5}) {
    std::vector<float> factors = factors_for(columns, strength);
    const ErrorModel smoothed = smoothed_model(model, factors);
    const double input_cost = input_rounding_cost(columns, factors, shape.width);
    const double cost =
        input_cost + rows_per_trial * round_in_blocks(smoothed_weight(trial, trial_layout, factors),
                                                      trial_layout, {&smoothed, 1}, shape)
                                          .cost;
    if (cost >= to_beat) break;
    to_beat = cost;
    best = {std::move(factors), input_cost};
  }
  return best;
}

}  // namespace onnxtune::quant

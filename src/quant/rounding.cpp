#include "quant/rounding.h"

#include <array>
#include <cmath>

#include "quant/lanes.h"

namespace onnxtune::quant {
namespace {

/// Keeps the product with any activation's scale a normal float.
constexpr float kLeastScale = 1e-18F;

/// With more in a channel, all scales round about as well.
constexpr size_t kFewWeights = 64;

/// What must stay within the limit: each weight, and in place of the first of a pair their sum, if
/// that is more.
std::vector<float> magnitudes_of(Lanes& lanes, size_t columns) {
  std::vector<float> all(lanes.values.size());
  for (size_t index = 0; index < columns; ++index) {
    const float* own = lanes.column(index).data();
    float* out = &all[index * lanes.count];
    for (size_t i = 0; i < lanes.count; ++i) out[i] = std::abs(own[i]);
    if (lanes.paired_taps == 0 || lanes.partner(index) < index) continue;
    const float* other = lanes.column(lanes.partner(index)).data();
    for (size_t i = 0; i < lanes.count; ++i) out[i] = std::max(out[i], std::abs(own[i] + other[i]));
  }
  return all;
}

/// Trades clipping against rounding, with each column weighted by how loud its input is.
std::vector<float> least_squares_scales(Lanes& lanes, std::span<const float> loudness,
                                        float limit) {
  const std::vector<float> all = magnitudes_of(lanes, loudness.size());
  const MatrixView<const float> magnitudes{all.data(), loudness.size(), lanes.count, lanes.count};
  std::vector<float> peaks(lanes.count);
  column_peaks(magnitudes, peaks);
  // As shares, so that no square overflows.
  std::vector<float> shares(loudness.begin(), loudness.end());
  const double total = std::ranges::fold_left(loudness, 1e-30, std::plus());
  for (float& share : shares) share = static_cast<float>(share / total);

  std::vector<float> scales(lanes.count);
  std::vector<float> least(lanes.count, INFINITY);
  std::vector<float> clipped(lanes.count);
  std::vector<float> reaches = peaks;
  // The error is convex in the reach.
  for (bool improved = true; std::exchange(improved, false);) {
    for (size_t i = 0; i < lanes.count; ++i) {
      const float scale = reaches[i] / limit;
      reaches[i] *= 0.97F;
      const float error = clipped[i] + scale * scale / 12;
      if (error >= least[i] || std::isnan(error)) continue;
      least[i] = error;
      scales[i] = scale;
      improved = true;
    }
    if (improved) clipping_errors(magnitudes, shares, reaches, clipped);
  }
  return scales;
}

/// Neighbouring pixels are so alike that nearly all error comes from a few sums of a channel's
/// weights. Compensation leaves up to half a step in those, and some scale leaves far less.
void try_scales(Lanes& lanes, const ErrorModel& model, float limit, std::span<float> scales) {
  constexpr size_t kTrials = 320;
  constexpr float kWidest = 1.5F;
  Lanes trials = lanes;
  trials.count = kTrials;
  trials.scales.resize(kTrials);
  const size_t columns = model.loudness.size();
  for (size_t lane = 0; lane < lanes.count; ++lane) {
    trials.values.clear();
    for (size_t index = 0; index < columns; ++index)
      trials.values.insert(trials.values.end(), kTrials, lanes.column(index)[lane]);
    for (size_t i = 0; i < kTrials; ++i)
      trials.scales[i] = scales[lane] * (1 + (kWidest - 1) * static_cast<float>(i) / kTrials);
    const std::vector<float> costs = round_each_lane(trials, model, {-limit, limit});
    scales[lane] = trials.scales[std::ranges::min_element(costs) - costs.begin()];
  }
}

/// For codes from -limit to limit - 1. There is one more negative code than positive, so the
/// scale's sign maps the largest value to the negative side.
void choose_block_scales(MatrixView<const float> block, std::span<const float> loudness,
                         float limit, std::span<float> scales) {
  constexpr float kLeastHalf = 6e-8F;
  const size_t count = scales.size();
  std::vector<float> spanning(count);
  column_peaks(block, spanning);
  for (float& peak : spanning)
    peak = std::max(std::abs(peak) / limit, kLeastHalf) * (peak > 0 ? -1 : 1);
  std::vector<float> tried(count);
  std::vector<float> errors(count);
  std::vector<float> least(count, INFINITY);
  std::ranges::copy(spanning, scales.begin());
  for (const float factor : {0.84F, 0.88F, 0.92F, 0.96F, 1.0F, 1.04F, 1.09F, 1.14F}) {
    for (size_t i = 0; i < count; ++i)
      tried[i] = spanning[i] * (factor + (1 - factor) * (1 - 8 / limit));
    nearest_errors(block, loudness, tried, -limit, limit - 1, errors);
    for (size_t i = 0; i < count; ++i) {
      scales[i] = errors[i] < least[i] ? tried[i] : scales[i];
      least[i] = std::min(least[i], errors[i]);
    }
  }
  for (float& scale : scales) scale = static_cast<float>(static_cast<Half>(scale));
}

/// Writes the lanes' codes as those of the channels from `first` on.
void store_codes(Lanes& lanes, const graph::WeightLayout& layout, size_t first,
                 std::span<int8_t> codes) {
  if (layout.transposed) {
    for (size_t index = 0; index < layout.columns; ++index) {
      int8_t* out = &codes[layout.index(first, index)];
      const size_t step = layout.taps;
      for (const float code : lanes.column(index))
        *std::exchange(out, out + step) = static_cast<int8_t>(code);
    }
    return;
  }
  std::vector<float> rows(lanes.values.size());
  transpose({lanes.values.data(), layout.columns, lanes.count, lanes.count},
            {rows.data(), lanes.count, layout.columns, layout.columns});
  std::ranges::transform(rows, &codes[first * layout.columns],
                         [](float code) { return static_cast<int8_t>(code); });
}

}  // namespace

RoundedWeight round_per_channel(const Tensor& weight, const graph::WeightLayout& layout,
                                std::span<const ErrorModel> models, const WeightRange& range) {
  const auto limit = static_cast<float>(range.limit);
  const auto for_all_lanes = [&](const auto& visit) {
    for_each_lanes(weight, layout, 0, layout.channels(), [&](Lanes& lanes, size_t first) {
      lanes.paired_taps = range.paired ? layout.taps : 0;
      visit(lanes, first, models[first / layout.rows]);
    });
  };
  RoundedWeight rounded{.scales = range.least_scales};
  rounded.scales.resize(range.scales);
  const auto widen_scales = [&](Lanes& lanes, size_t first, const ErrorModel& model) {
    for (const float own : least_squares_scales(lanes, model.loudness, limit)) {
      float& scale = rounded.scales[first++ % range.scales];
      scale = std::max({scale, kLeastScale, own});
    }
  };
  const bool shares_scales = range.scales < layout.channels();
  if (shares_scales) for_all_lanes(widen_scales);

  std::vector<int8_t> codes(weight.size());
  for_all_lanes([&](Lanes& lanes, size_t first, const ErrorModel& model) {
    if (!shares_scales) widen_scales(lanes, first, model);
    if (!shares_scales && range.tries_scales && layout.columns <= kFewWeights)
      try_scales(lanes, model, limit, std::span(rounded.scales).subspan(first, lanes.count));
    for (size_t lane = 0; lane < lanes.count; ++lane)
      lanes.scales.push_back(rounded.scales[(first + lane) % range.scales]);
    rounded.cost += round_lanes(lanes, model, {-limit, limit});
    store_codes(lanes, layout, first, codes);
  });
  rounded.codes = Tensor(weight.shape(), std::move(codes));
  return rounded;
}

RoundedWeight round_in_blocks(const Tensor& weight, const graph::WeightLayout& layout,
                              std::span<const ErrorModel> models, Blocks shape) {
  const size_t width = shape.width;
  const auto limit = static_cast<float>(weight_limit(shape.bits) + 1);
  const size_t blocks = layout.columns / width;
  RoundedWeight rounded{.scales = std::vector<float>(layout.channels() * blocks)};
  std::vector<int8_t> codes(weight.size());
  graph::WeightLayout by_channel = layout;
  by_channel.transposed = false;

  for_each_lanes(weight, layout, 0, layout.channels(), [&](Lanes& lanes, size_t first) {
    const ErrorModel& model = models[first / layout.rows];
    const size_t count = lanes.count;
    lanes.block = width;
    lanes.scales.resize(blocks * count);
    for (size_t block = 0; block < blocks; ++block) {
      choose_block_scales({lanes.column(block * width).data(), width, count, count},
                          std::span(model.loudness).subspan(block * width), limit,
                          std::span(lanes.scales).subspan(block * count, count));
    }
    transpose({lanes.scales.data(), blocks, count, count},
              {&rounded.scales[first * blocks], count, blocks, blocks});
    rounded.cost += round_lanes(lanes, model, {-limit, limit - 1});
    store_codes(lanes, by_channel, first, codes);
  });
  rounded.codes = vector_tensor(std::move(codes));
  return rounded;
}

RoundedWeight round_to_half(const Tensor& weight, const graph::WeightLayout& layout,
                            std::span<const ErrorModel> models) {
  const std::span<const float> values = weight.values<float>();
  std::vector<Half> halves(values.size());
  // The weight is a matrix whose rows or whose columns are the layer's columns.
  const size_t length = layout.transposed ? layout.rows * layout.taps : layout.columns;
  const size_t rows_in_group = values.size() / length / layout.groups;
  std::vector<float> squares(length);
  double cost = 0;
  for (size_t row = 0; row * length < values.size(); ++row) {
    to_halves(values.subspan(row * length, length), &halves[row * length], squares.data());
    const float* loudness = models[row / rows_in_group].loudness.data();
    const size_t period = layout.transposed ? layout.taps : length;
    if (layout.transposed) loudness += row % rows_in_group * period;
    for (size_t start = 0; start < length; start += period) {
      for (size_t i = 0; i < period; ++i) cost += double{loudness[i]} * squares[start + i];
    }
  }
  return {.codes = Tensor(weight.shape(), std::move(halves)), .cost = cost};
}

}  // namespace onnxtune::quant

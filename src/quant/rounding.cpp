#include "quant/rounding.h"

#include <array>
#include <cmath>
#include <ranges>

#include "quant/kernels.h"
#include "quant/quant_params.h"

namespace onnxtune::quant {
namespace {

/// Keeps the product with any activation's scale a normal float.
constexpr float kLeastScale = 1e-18F;
/// So few columns pass their errors on one by one, and more in a matrix product.
constexpr size_t kBatch = 12;
/// Channels, times their trials, rounded side by side. A power of two would thrash the cache.
constexpr size_t kLanes = 288;

/// With few columns, how well a scale fits a channel is mostly luck, so many are tried.
size_t trial_count(const graph::WeightLayout& layout) {
  constexpr size_t kMultiplies = 100'000'000;
  const size_t each = layout.channels() * layout.columns * (layout.columns + 64);
  return std::clamp<size_t>(kMultiplies / each, 1, 64);
}

/// Trades clipping against rounding, with each column weighted by how loud its input is.
float least_squares_scale(std::span<const float> row, std::span<const float> loudness,
                          float limit) {
  const auto [low, high] = finite_range(row);
  const auto expected_error = [&](double reach) {
    const double rounding = reach * reach / (12.0 * limit * limit);
    double total = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      const double clipped = std::max(0.0, std::abs(row[i]) - reach);
      total += loudness[i] * (rounding + clipped * clipped);
    }
    return total;
  };
  // The error is convex in the reach.
  double reach = std::max(-low, high);
  double least = expected_error(reach);
  while (reach > 0) {
    const double error = expected_error(reach * 0.97);
    if (error >= least) break;
    least = error;
    reach *= 0.97;
  }
  return static_cast<float>(reach / limit);
}

/// From the start of a channel, in the stored tensor.
std::vector<size_t> column_offsets(const graph::WeightLayout& layout) {
  std::vector<size_t> offsets(layout.columns);
  for (size_t column = 0; column < offsets.size(); ++column)
    offsets[column] = layout.index(0, column);
  return offsets;
}

std::vector<float> first_scales(std::span<const float> weight, const graph::WeightLayout& layout,
                                std::span<const ErrorModel> models, const WeightRange& range) {
  std::vector<float> scales = range.least_scales;
  scales.resize(range.scales);
  std::vector<float> row(layout.columns);
  const std::vector<size_t> offsets = column_offsets(layout);
  for (size_t channel = 0; channel < layout.channels(); ++channel) {
    const size_t start = layout.index(channel, 0);
    for (size_t i = 0; i < row.size(); ++i) row[i] = weight[start + offsets[i]];
    float& scale = scales[channel % range.scales];
    scale = std::max({scale, kLeastScale,
                      least_squares_scale(row, models[channel / layout.rows].loudness,
                                          static_cast<float>(range.limit))});
  }
  return scales;
}

/// Some channels of one group, each repeated once per trial scale.
struct Lanes {
  std::vector<size_t> channels;
  size_t block = SIZE_MAX;    ///< How many columns share a scale.
  std::vector<float> scales;  ///< By block, then lane.
  std::vector<float> costs;
  /// By column, then lane: the weights, and once they are rounded their codes.
  std::vector<float> values;

  void load(std::span<const float> weight, const graph::WeightLayout& layout) {
    const size_t count = channels.size();
    std::vector<size_t> starts;
    for (const size_t channel : channels) starts.push_back(layout.index(channel, 0));
    const std::vector<size_t> offsets = column_offsets(layout);
    values.resize(count * layout.columns);
    for_each_in_tiles(layout.columns, count, [&](size_t column, size_t lane) {
      values[column * count + lane] = weight[starts[lane] + offsets[column]];
    });
  }
};

/// Rounds the columns of one block of a Hessian, from the last in its order to the first.
class BlockRounding {
 public:
  BlockRounding(const ErrorFactor& factor, Bounds codes, Lanes& lanes)
      : factor_(&factor),
        codes_(codes),
        lanes_(&lanes),
        count_(lanes.channels.size()),
        pushes_(factor.order.size() * count_),
        errors_(pushes_.size()) {}

  void round(size_t first, size_t end) {
    if (end - first > kBatch) {
      const size_t middle = first + ((end - first) / kBatch + 1) / 2 * kBatch;
      round(middle, end);
      push(first, middle, end);
      round(first, middle);
      return;
    }
    for (size_t k = end; k-- > first;) {
      push(k, k + 1, end);
      const size_t column = factor_->order[k];
      round_step({.weights = row(lanes_->values, column),
                  .scales = row(lanes_->scales, column / lanes_->block),
                  .lowest = codes_.low,
                  .highest = codes_.high,
                  .importance = factor_->importance[k],
                  .codes = row(pushes_, k),
                  .errors = row(errors_, k),
                  .costs = lanes_->costs});
      std::ranges::copy(row(pushes_, k), row(lanes_->values, column).begin());
    }
  }

 private:
  std::span<float> row(std::span<float> all, size_t index) const {
    return all.subspan(index * count_, count_);
  }

  /// Pushes the errors of columns [from, to) onto columns [first, from).
  void push(size_t first, size_t from, size_t to) {
    if (factor_->feedback.empty() || from == to) return;
    const size_t width = factor_->order.size();
    add_products({row(pushes_, first).data(), from - first, count_, count_},
                 {&factor_->feedback[from * width + first], to - from, from - first, width},
                 {row(errors_, from).data(), to - from, count_, count_});
  }

  const ErrorFactor* factor_;
  Bounds codes_;
  Lanes* lanes_;
  size_t count_;
  std::vector<float> pushes_;
  std::vector<float> errors_;
};

void round_lanes(const ErrorModel& model, Bounds codes, Lanes& lanes) {
  lanes.costs.resize(lanes.channels.size());
  for (const ErrorFactor& factor : model.blocks)
    BlockRounding(factor, codes, lanes).round(0, factor.order.size());
}

/// For codes from -limit to limit - 1. There is one more negative code than positive, so the
/// scale's sign maps the largest value to the negative side.
float block_scale(std::span<const float> block, std::span<const float> loudness, float limit) {
  constexpr float kLeastHalf = 6e-8F;
  const auto [low, high] = finite_range(block);
  const float spanning =
      std::max(std::max(-low, high) / limit, kLeastHalf) * (high > -low ? -1 : 1);
  std::array<float, 8> scales{0.84F, 0.88F, 0.92F, 0.96F, 1, 1.04F, 1.09F, 1.14F};
  for (float& scale : scales) scale = spanning * (scale + (1 - scale) * (1 - 8 / limit));
  std::array<float, 8> errors{};
  nearest_errors(block, loudness, scales, -limit, limit - 1, errors);
  return static_cast<float>(
      static_cast<Half>(scales[std::ranges::min_element(errors) - errors.begin()]));
}

template <typename Code>
RoundedWeight round_by_channel(const Tensor& weight, const graph::WeightLayout& layout,
                               std::span<const ErrorModel> models, const WeightRange& range) {
  const std::span<const float> values = weight.values<float>();
  RoundedWeight rounded{.scales = first_scales(values, layout, models, range)};
  std::vector<Code> codes(values.size());
  const size_t trials = range.scales == layout.channels() ? trial_count(layout) : 1;
  const std::vector<size_t> offsets = column_offsets(layout);

  for (size_t first = 0; first < layout.channels();) {
    const size_t group = first / layout.rows;
    const size_t end = std::min(first + kLanes / trials, (group + 1) * layout.rows);
    Lanes lanes;
    for (size_t channel = first; channel < end; ++channel) {
      for (size_t trial = 0; trial < trials; ++trial) {
        // The fewer the columns, the more a lucky fit outweighs a coarser range.
        const float spread = 0.02F + 0.5F / std::sqrt(static_cast<float>(layout.columns));
        lanes.channels.push_back(channel);
        lanes.scales.push_back(
            rounded.scales[channel % range.scales] *
            (1 + spread * static_cast<float>(trial) / static_cast<float>(trials)));
      }
    }
    const size_t count = lanes.channels.size();
    const auto limit = static_cast<float>(range.limit);
    lanes.load(values, layout);
    round_lanes(models[group], {-limit, limit}, lanes);
    for (size_t lane = 0; lane < count; lane += trials) {
      const auto costs = std::span(lanes.costs).subspan(lane, trials);
      const size_t best = lane + (std::ranges::min_element(costs) - costs.begin());
      const size_t channel = lanes.channels[best];
      rounded.scales[channel % range.scales] = lanes.scales[best];
      rounded.cost += lanes.costs[best];
      const size_t start = layout.index(channel, 0);
      for (size_t column = 0; column < layout.columns; ++column)
        codes[start + offsets[column]] = static_cast<Code>(lanes.values[column * count + best]);
    }
    first = end;
  }
  rounded.codes = Tensor(weight.shape(), std::move(codes));
  return rounded;
}

}  // namespace

RoundedWeight round_per_channel(const Tensor& weight, const graph::WeightLayout& layout,
                                std::span<const ErrorModel> models, const WeightRange& range) {
  return range.limit > 127 ? round_by_channel<int16_t>(weight, layout, models, range)
                           : round_by_channel<int8_t>(weight, layout, models, range);
}

size_t block_width(size_t columns) {
  size_t width = std::min<size_t>(32, columns);
  while (columns % width != 0) ++width;
  return width;
}

RoundedWeight round_in_blocks(const Tensor& weight, const graph::WeightLayout& layout,
                              std::span<const ErrorModel> models, Blocks shape) {
  const std::span<const float> values = weight.values<float>();
  const size_t width = shape.width;
  const auto limit = static_cast<float>(weight_limit(shape.bits) + 1);
  const size_t blocks = layout.columns / width;
  RoundedWeight rounded{.scales = std::vector<float>(layout.channels() * blocks)};
  std::vector<int8_t> codes(values.size());
  std::vector<float> part(width);

  for (size_t first = 0; first < layout.channels();) {
    const ErrorModel& model = models[first / layout.rows];
    const size_t count = std::min(kLanes, layout.rows - first % layout.rows);
    Lanes lanes{{std::from_range, std::views::iota(first, first + count)}, width};
    lanes.load(values, layout);
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t lane = 0; lane < count; ++lane) {
        for (size_t i = 0; i < width; ++i)
          part[i] = lanes.values[(block * width + i) * count + lane];
        lanes.scales.push_back(
            block_scale(part, std::span(model.loudness).subspan(block * width), limit));
        rounded.scales[(first + lane) * blocks + block] = lanes.scales.back();
      }
    }
    round_lanes(model, {-limit, limit - 1}, lanes);
    for (const float cost : lanes.costs) rounded.cost += cost;
    for_each_in_tiles(count, layout.columns, [&](size_t lane, size_t column) {
      codes[(first + lane) * layout.columns + column] =
          static_cast<int8_t>(lanes.values[column * count + lane]);
    });
    first += count;
  }
  rounded.codes = vector_tensor(std::move(codes));
  return rounded;
}

RoundedWeight round_to_half(const Tensor& weight, const graph::WeightLayout& layout,
                            std::span<const ErrorModel> models) {
  const std::span<const float> values = weight.values<float>();
  std::vector<Half> halves(values.size());
  double cost = 0;
  for (size_t channel = 0; channel < layout.channels(); ++channel) {
    const std::vector<float>& loudness = models[channel / layout.rows].loudness;
    for (size_t column = 0; column < layout.columns; ++column) {
      const size_t at = layout.index(channel, column);
      halves[at] = static_cast<Half>(values[at]);
      const double error = values[at] - static_cast<float>(halves[at]);
      cost += loudness[column] * error * error;
    }
  }
  return {.codes = Tensor(weight.shape(), std::move(halves)), .cost = cost};
}

}  // namespace onnxtune::quant

#include "quant/lanes.h"

#include <numeric>

namespace onnxtune::quant {
namespace {

/// So few columns pass their errors on one by one, and more in a matrix product.
constexpr size_t kBatch = 12;
/// A power of two would thrash the cache.
constexpr size_t kMostLanes = 320;

/// Rounds the columns of one block of a Hessian, from the last in its order to the first.
class BlockRounding {
 public:
  BlockRounding(const ErrorFactor& factor, Bounds codes, Lanes& lanes, std::span<float> costs,
                std::vector<bool>& is_rounded)
      : factor_(&factor),
        codes_(codes),
        lanes_(&lanes),
        costs_(costs),
        is_rounded_(&is_rounded),
        count_(lanes.count),
        // Without feedback, one row serves every column.
        stride_(factor.feedback.empty() ? 0 : count_),
        errors_(factor.order.size() * stride_ + count_) {}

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
      if (stride_ == 0) std::ranges::fill(errors_, 0);
      const size_t column = factor_->order[k];
      const bool is_second = lanes_->paired_taps > 0 && (*is_rounded_)[lanes_->partner(column)];
      round_step({.values = lanes_->column(column),
                  .scales = &lanes_->scales[column / lanes_->block * count_],
                  .dither = lanes_->dither ? lanes_->dither->row(column) : nullptr,
                  .partners = is_second ? lanes_->column(lanes_->partner(column)).data() : nullptr,
                  .lowest = codes_.low,
                  .highest = codes_.high,
                  .importance = factor_->importance[k],
                  .errors = &errors_[k * stride_],
                  .costs = costs_.data()});
      (*is_rounded_)[column] = true;
    }
  }

 private:
  /// Pushes the errors of columns [from, to) onto columns [first, from).
  void push(size_t first, size_t from, size_t to) {
    if (factor_->feedback.empty() || from == to) return;
    const size_t width = factor_->order.size();
    add_products({&errors_[first * count_], from - first, count_, count_},
                 {&factor_->feedback[from * width + first], to - from, from - first, width},
                 {&errors_[from * count_], to - from, count_, count_});
  }

  const ErrorFactor* factor_;
  Bounds codes_;
  Lanes* lanes_;
  std::span<float> costs_;
  std::vector<bool>* is_rounded_;
  size_t count_;
  size_t stride_;
  std::vector<float> errors_;  ///< Of a column that is still to come: what is pushed onto it.
};

}  // namespace

Lanes::Lanes(std::span<const float> weight, const graph::WeightLayout& layout, size_t first,
             size_t end)
    : count(std::min({kMostLanes, end - first, layout.rows - first % layout.rows})),
      values(count * layout.columns) {
  if (!layout.transposed) {
    transpose({&weight[first * layout.columns], count, layout.columns, layout.columns},
              {values.data(), layout.columns, count, count});
    return;
  }
  for (size_t index = 0; index < layout.columns; ++index) {
    const float* source = &weight[layout.index(first, index)];
    const std::span<float> own = column(index);
    if (layout.taps == 1) std::copy_n(source, count, own.begin());
    for (size_t lane = 0; layout.taps > 1 && lane < count; ++lane)
      own[lane] = source[lane * layout.taps];
  }
}

std::vector<float> round_each_lane(Lanes& lanes, const ErrorModel& model, Bounds codes) {
  std::vector<float> costs(lanes.count);
  std::vector<bool> is_rounded(model.loudness.size());
  for (const ErrorFactor& factor : model.blocks)
    BlockRounding(factor, codes, lanes, costs, is_rounded).round(0, factor.order.size());
  return costs;
}

double round_lanes(Lanes& lanes, const ErrorModel& model, Bounds codes) {
  const std::vector<float> costs = round_each_lane(lanes, model, codes);
  return std::accumulate(costs.begin(), costs.end(), 0.0);
}

}  // namespace onnxtune::quant

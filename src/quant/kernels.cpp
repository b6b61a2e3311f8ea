#include "quant/kernels.h"

#include <algorithm>
#include <vector>

// Highway includes this file again for each instruction set. The microkernel below keeps its sums
// in an array, which sizeless vectors cannot be put in.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "quant/kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxtune::quant::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

/// A tile of 6 rows by 2 vectors fills the 16 registers of AVX2.
constexpr size_t kTileRows = 6;
constexpr size_t kTileColumns = 2 * hn::MaxLanes(Tag());
/// So that a packed panel stays in the first-level cache.
constexpr size_t kDepth = 256;

/// Copies columns into panels of `width`, each contiguous and padded with zeros.
void pack(MatrixView<const float> source, size_t width, std::vector<float>& panels) {
  panels.assign((source.columns + width - 1) / width * width * source.rows, 0);
  float* out = panels.data();
  for (size_t left = 0; left < source.columns; left += width) {
    const size_t count = std::min(width, source.columns - left);
    for (size_t row = 0; row < source.rows; ++row, out += width) {
      const float* in = source.row(row) + left;
      for (size_t i = 0; i < count; ++i) out[i] = in[i];
    }
  }
}

void add_tile(MatrixView<float> sums, const float* left, const float* right, size_t depth) {
  const Tag tag;
  const size_t lanes = hn::Lanes(tag);
  Vector tile[kTileRows][2];  // NOLINT(modernize-avoid-c-arrays): std::array drops the alignment.
#pragma GCC unroll 6
  for (auto& row : tile) row[0] = row[1] = hn::Zero(tag);
  for (size_t k = 0; k < depth; ++k, left += kTileRows, right += kTileColumns) {
    const Vector first = hn::LoadU(tag, right);
    const Vector second = hn::LoadU(tag, right + lanes);
#pragma GCC unroll 6
    for (size_t row = 0; row < kTileRows; ++row) {
      const Vector factor = hn::Set(tag, left[row]);
      tile[row][0] = hn::MulAdd(factor, first, tile[row][0]);
      tile[row][1] = hn::MulAdd(factor, second, tile[row][1]);
    }
  }
  const auto add = [&](Vector value, size_t row, size_t column) HWY_ATTR {
    if (row >= sums.rows || column >= sums.columns) return;
    float* out = sums.row(row) + column;
    const size_t count = sums.columns - column;
    hn::StoreN(hn::Add(value, hn::LoadN(tag, out, count)), tag, out, count);
  };
#pragma GCC unroll 6
  for (size_t row = 0; row < kTileRows; ++row) {
    add(tile[row][0], row, 0);
    add(tile[row][1], row, lanes);
  }
}

/// For one row of sums, where packing would cost as much as the products.
void add_row(MatrixView<float> sums, MatrixView<const float> left, MatrixView<const float> right) {
  const Tag tag;
  for (size_t k = 0; k < left.rows; ++k) {
    const Vector factor = hn::Set(tag, *left.row(k));
    for (size_t at = 0; at < sums.columns; at += hn::Lanes(tag)) {
      const size_t count = sums.columns - at;
      const Vector sum = hn::MulAdd(factor, hn::LoadN(tag, right.row(k) + at, count),
                                    hn::LoadN(tag, sums.data + at, count));
      hn::StoreN(sum, tag, sums.data + at, count);
    }
  }
}

void add_products_here(MatrixView<float> sums, MatrixView<const float> left,
                       MatrixView<const float> right) {
  if (sums.rows == 1) {
    add_row(sums, left, right);
    return;
  }
  std::vector<float> left_panels;
  std::vector<float> right_panels;
  for (size_t top = 0; top < left.rows; top += kDepth) {
    const size_t depth = std::min(kDepth, left.rows - top);
    pack(left.block(top, 0, depth, left.columns), kTileRows, left_panels);
    pack(right.block(top, 0, depth, right.columns), kTileColumns, right_panels);
    for (size_t column = 0; column < sums.columns; column += kTileColumns) {
      for (size_t row = 0; row < sums.rows; row += kTileRows) {
        add_tile(sums.block(row, column, std::min(kTileRows, sums.rows - row),
                            std::min(kTileColumns, sums.columns - column)),
                 &left_panels[row * depth], &right_panels[column * depth], depth);
      }
    }
  }
}

void round_step_here(const RoundingStep& step) {
  const Tag tag;
  const Vector lowest = hn::Set(tag, step.lowest);
  const Vector highest = hn::Set(tag, step.highest);
  const Vector importance = hn::Set(tag, step.importance);
  for (size_t at = 0; at < step.weights.size(); at += hn::Lanes(tag)) {
    const size_t count = step.weights.size() - at;
    const Vector weight = hn::LoadN(tag, &step.weights[at], count);
    const Vector scale = hn::LoadNOr(highest, tag, &step.scales[at], count);
    const Vector target = hn::Add(weight, hn::LoadN(tag, &step.codes[at], count));
    const Vector code = hn::Round(hn::Clamp(hn::Div(target, scale), lowest, highest));
    const Vector rounded = hn::Mul(code, scale);
    const Vector miss = hn::Sub(target, rounded);
    const Vector cost =
        hn::MulAdd(hn::Mul(miss, importance), miss, hn::LoadN(tag, &step.costs[at], count));
    hn::StoreN(code, tag, &step.codes[at], count);
    hn::StoreN(hn::Sub(weight, rounded), tag, &step.errors[at], count);
    hn::StoreN(cost, tag, &step.costs[at], count);
  }
}

void nearest_errors_here(std::span<const float> values, std::span<const float> weights,
                         std::span<const float> scales, float lowest, float highest,
                         std::span<float> errors) {
  const Tag tag;
  for (size_t at = 0; at < scales.size(); at += hn::Lanes(tag)) {
    const size_t count = scales.size() - at;
    const Vector scale = hn::LoadNOr(hn::Set(tag, 1), tag, &scales[at], count);
    const Vector inverse = hn::Div(hn::Set(tag, 1), scale);
    Vector total = hn::Zero(tag);
    for (size_t i = 0; i < values.size(); ++i) {
      const Vector value = hn::Set(tag, values[i]);
      const Vector code = hn::Round(
          hn::Clamp(hn::Mul(value, inverse), hn::Set(tag, lowest), hn::Set(tag, highest)));
      const Vector miss = hn::NegMulAdd(code, scale, value);
      total = hn::MulAdd(hn::Mul(miss, hn::Set(tag, weights[i])), miss, total);
    }
    hn::StoreN(total, tag, &errors[at], count);
  }
}

std::pair<float, float> finite_range_here(std::span<const float> values) {
  const Tag tag;
  Vector low = hn::Zero(tag);
  Vector high = low;
  for (size_t at = 0; at < values.size(); at += hn::Lanes(tag)) {
    const Vector loaded = hn::LoadN(tag, &values[at], values.size() - at);
    const Vector finite = hn::IfThenElseZero(hn::IsFinite(loaded), loaded);
    low = hn::Min(low, finite);
    high = hn::Max(high, finite);
  }
  return {hn::ReduceMin(tag, low), hn::ReduceMax(tag, high)};
}

}  // namespace
}  // namespace onnxtune::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxtune::quant {

HWY_EXPORT(add_products_here);
HWY_EXPORT(round_step_here);
HWY_EXPORT(nearest_errors_here);
HWY_EXPORT(finite_range_here);

void add_products(MatrixView<float> sums, MatrixView<const float> left,
                  MatrixView<const float> right) {
  HWY_DYNAMIC_DISPATCH(add_products_here)(sums, left, right);
}

void round_step(const RoundingStep& step) { HWY_DYNAMIC_DISPATCH(round_step_here)(step); }

void nearest_errors(std::span<const float> values, std::span<const float> weights,
                    std::span<const float> scales, float lowest, float highest,
                    std::span<float> errors) {
  HWY_DYNAMIC_DISPATCH(nearest_errors_here)(values, weights, scales, lowest, highest, errors);
}

std::pair<float, float> finite_range(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(finite_range_here)(values);
}

}  // namespace onnxtune::quant
#endif

#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

// The quantizer's inner loops, compiled for each instruction set and chosen at run time.

namespace onnxtune::quant {

/// Part of a row-major matrix.
template <typename T>
struct MatrixView {
  T* data;
  size_t rows;
  size_t columns;
  size_t stride;

  T* row(size_t index) const { return data + index * stride; }
  MatrixView block(size_t top, size_t left, size_t height, size_t width) const {
    return {row(top) + left, height, width, stride};
  }
  MatrixView<const T> readable() const { return {data, rows, columns, stride}; }
};

/// Visits a matrix in an order that suits the cache both for it and for its transpose.
template <typename Visit>
void for_each_in_tiles(size_t rows, size_t columns, const Visit& visit) {
  constexpr size_t kTile = 16;
  for (size_t top = 0; top < rows; top += kTile) {
    for (size_t left = 0; left < columns; left += kTile) {
      for (size_t row = top; row < std::min(rows, top + kTile); ++row) {
        for (size_t column = left; column < std::min(columns, left + kTile); ++column)
          visit(row, column);
      }
    }
  }
}

/// sums += transpose(left) * right.
void add_products(MatrixView<float> sums, MatrixView<const float> left,
                  MatrixView<const float> right);

void transpose(MatrixView<const float> from, MatrixView<float> to);

/// With codes of up to 255, a sum of two products then fits in 16 bits.
constexpr int kPairLimit = 128;

/// One step of error-compensated rounding, for many channels side by side. Every array has one
/// value per channel.
struct RoundingStep {
  std::span<float> values;  ///< In: the weights. Out: their codes.
  const float* scales;
  const float* dither;    ///< Added to each code; or null.
  const float* partners;  ///< Codes with which these must stay within kPairLimit; or null.
  float lowest;           ///< Of the codes.
  float highest;
  float importance;  ///< What a unit of squared error costs here.
  /// In: what to add to each weight to make up for earlier errors. Out: the weight minus its
  /// rounded value.
  float* errors;
  float* costs;  ///< Grows by the cost of this step.
};

void round_step(const RoundingStep& step);

// These three give a figure for each column, and weigh the rows by `weights`.

/// The value of the largest magnitude.
void column_peaks(MatrixView<const float> values, std::span<float> peaks);
/// The squared error of rounding to the nearest code.
void nearest_errors(MatrixView<const float> values, std::span<const float> weights,
                    std::span<const float> scales, float lowest, float highest,
                    std::span<float> errors);
/// The squared error of clipping at `reaches`.
void clipping_errors(MatrixView<const float> magnitudes, std::span<const float> weights,
                     std::span<const float> reaches, std::span<float> errors);

/// Also gives the square of each error.
void to_halves(std::span<const float> values, _Float16* halves, float* squares);

/// The least and the greatest of zero and the finite values.
std::pair<float, float> finite_range(std::span<const float> values);

}  // namespace onnxtune::quant

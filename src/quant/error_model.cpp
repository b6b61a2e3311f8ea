#include "quant/error_model.h"

#include <cmath>

#include "base/indices.h"
#include "quant/kernels.h"

namespace onnxtune::quant {
namespace {

/// Added to the diagonal, as a share of its mean. An input that was silent in calibration may
/// not be silent later, so its weight must not be sacrificed.
constexpr double kDamping = 0.01;
/// An input's mean counts for this much in that. It keeps a constant one from ruining the factor.
constexpr double kMeanShare = 0.01;
/// The same for a table, whose rows are also read as they are.
constexpr double kTableDamping = 0.1;
/// The least share by which correlations are shrunk.
constexpr double kMinShrinkage = 0.005;

/// Takes from rows `from` to `to` of the factor what rows `first` to `end` explain of them.
void subtract_earlier_rows(MatrixView<float> upper, size_t first, size_t end, size_t from,
                           size_t to) {
  std::vector<float> negated;
  for (size_t row = first; row < end; ++row) {
    for (size_t i = from; i < to; ++i) negated.push_back(-upper.row(row)[i]);
  }
  add_products(upper.block(from, from, to - from, upper.columns - from),
               {negated.data(), end - first, to - from, to - from},
               upper.block(first, from, end - first, upper.columns - from).readable());
}

/// Cholesky's U' U, in place in those rows of the upper triangle. Halving leaves nearly all of the
/// work to large products. False if the matrix is not positive definite.
bool factorise_rows(MatrixView<float> upper, size_t first, size_t end) {
  if (end - first > 1) {
    const size_t middle = (first + end) / 2;
    if (!factorise_rows(upper, first, middle)) return false;
    // Strips, since a product also fills the part below the diagonal.
    constexpr size_t kFactorStrip = 192;
    for (size_t top = middle; top < end; top += kFactorStrip)
      subtract_earlier_rows(upper, first, middle, top, std::min(top + kFactorStrip, end));
    return factorise_rows(upper, middle, end);
  }
  const std::span<float> row(upper.row(first) + first, upper.columns - first);
  const float inverse = 1 / std::sqrt(row.front());
  for (float& value : row) value *= inverse;
  return std::isfinite(row.front());
}

/// Calls `visit` for each i < j.
template <typename Visit>
void for_each_pair(size_t count, const Visit& visit) {
  for_each_in_tiles(count, count, [&](size_t i, size_t j) {
    if (i < j) visit(i, j);
  });
}

ErrorFactor unrelated(std::span<const float> loudness, size_t first) {
  ErrorFactor factor{.order = indices(loudness.size()),
                     .importance = {loudness.begin(), loudness.end()}};
  for (size_t& column : factor.order) column += first;
  return factor;
}

ErrorFactor factorise(const Hessian& hessian, size_t group, size_t block, bool centred,
                      std::span<const float> loudness) {
  const auto [first, width] = hessian.blocks()[block];
  std::vector<size_t> order = indices(width);
  std::ranges::stable_sort(order, {}, [&](size_t column) { return loudness[column]; });

  // With few rows for its width, a Gram matrix shows correlations that are not there.
  const double shrinkage = std::max(kMinShrinkage, 0.25 * static_cast<double>(width) /
                                                       static_cast<double>(width + hessian.rows()));
  ErrorFactor factor{.feedback = std::vector<float>(width * width)};
  const MatrixView<float> matrix{factor.feedback.data(), width, width, width};
  std::vector<size_t> place(width);
  for (size_t i = 0; i < width; ++i) place[order[i]] = i;
  // The mean is known well, and is not shrunk. That spares a correction of the bias.
  std::vector<float> means(width);
  for (size_t i = 0; i < width && !centred; ++i)
    means[i] = static_cast<float>(hessian.mean(group, first + i));
  // In the Hessian's own order, which is far kinder to the cache.
  std::vector<float> covariances(width);
  for (size_t i = 0; i < width; ++i) {
    float* row = matrix.row(place[i]);
    hessian.covariances(group, block, i, covariances);
    for (size_t j = i + 1; j < width; ++j)
      row[place[j]] = static_cast<float>(1 - shrinkage) * covariances[j] + means[i] * means[j];
    row[place[i]] = loudness[i];
  }
  for_each_pair(width, [&](size_t i, size_t j) { matrix.row(i)[j] += matrix.row(j)[i]; });
  if (!factorise_rows(matrix, 0, width)) return unrelated(loudness, first);
  std::vector<float> pivots(width);
  for (size_t i = 0; i < width; ++i) {
    pivots[i] = matrix.row(i)[i];
    factor.importance.push_back(pivots[i] * pivots[i]);
    factor.order.push_back(first + order[i]);
  }
  for_each_pair(width,
                [&](size_t i, size_t j) { matrix.row(j)[i] = matrix.row(i)[j] / pivots[i]; });
  return factor;
}

}  // namespace

ErrorModel unrelated_error_model(const std::vector<float>& loudness) {
  return {loudness, {unrelated(loudness, 0)}};
}

ErrorModel uniform_error_model(size_t columns) {
  return unrelated_error_model(std::vector<float>(columns, 1));
}

ErrorModel error_model(const Hessian& hessian, size_t group, ErrorUse use) {
  const bool centred = use == ErrorUse::kCentredTable;
  ErrorModel model;
  double total = 0;
  double variance = 0;
  for (size_t block = 0; block < hessian.blocks().size(); ++block) {
    for (size_t i = 0; i < hessian.blocks()[block].width; ++i) {
      const double power = std::max(0.0, hessian.power(group, block, i, centred));
      variance += std::max(0.0, hessian.power(group, block, i, true));
      total += model.loudness.emplace_back(static_cast<float>(power));
    }
  }
  const double damped = use >= ErrorUse::kTable
                            ? kTableDamping * total
                            : kDamping * (variance + kMeanShare * (total - variance));
  const double floor = std::max(damped / static_cast<double>(model.loudness.size()), 1e-20);
  for (float& power : model.loudness) power += static_cast<float>(floor);

  for (size_t block = 0; block < hessian.blocks().size(); ++block) {
    const auto [first, width] = hessian.blocks()[block];
    model.blocks.push_back(
        factorise(hessian, group, block, centred, std::span(model.loudness).subspan(first, width)));
  }
  return model;
}

}  // namespace onnxtune::quant

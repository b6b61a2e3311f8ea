#include "quant/error_model.h"

#include <Eigen/Cholesky>

#include "base/indices.h"

namespace onnxtune::quant {
namespace {

/// Added to the diagonal, as a share of its mean. An input that was silent in calibration may
/// not be silent later, so its weight must not be sacrificed.
constexpr double kDamping = 0.01;
/// The same for a table, whose rows are also read as they are.
constexpr double kTableDamping = 0.1;
/// The least share by which correlations are shrunk.
constexpr double kMinShrinkage = 0.005;

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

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
  for (size_t i = 0; i < width; ++i) {
    for (size_t j = 0; j < i; ++j) {
      factor.feedback[i * width + j] = static_cast<float>(
          (1 - shrinkage) * hessian.product(group, block, order[i], order[j], centred));
    }
    factor.feedback[i * width + i] = loudness[order[i]];
  }
  const auto size = static_cast<Eigen::Index>(width);
  Eigen::Map<Matrix> mapped(factor.feedback.data(), size, size);
  Eigen::Ref<Matrix> lower(mapped);
  if (Eigen::LLT<Eigen::Ref<Matrix>>(lower).info() != Eigen::Success || !lower.allFinite()) {
    return unrelated(loudness, first);
  }
  std::vector<float> pivots(width);
  for (size_t i = 0; i < width; ++i) {
    pivots[i] = factor.feedback[i * width + i];
    for (size_t j = 0; j < i; ++j) factor.feedback[i * width + j] /= pivots[j];
    factor.importance.push_back(pivots[i] * pivots[i]);
    factor.order.push_back(first + order[i]);
  }
  return factor;
}

}  // namespace

ErrorModel uniform_error_model(size_t columns) {
  const std::vector<float> loudness(columns, 1);
  return {loudness, {unrelated(loudness, 0)}};
}

ErrorModel error_model(const Hessian& hessian, size_t group, ErrorUse use) {
  const bool centred = use == ErrorUse::kBiased;
  ErrorModel model;
  double total = 0;
  for (size_t block = 0; block < hessian.blocks().size(); ++block) {
    for (size_t i = 0; i < hessian.blocks()[block].width; ++i) {
      const double power = std::max(0.0, hessian.product(group, block, i, i, centred));
      total += model.loudness.emplace_back(static_cast<float>(power));
    }
  }
  const double floor = std::max((use == ErrorUse::kTable ? kTableDamping : kDamping) * total /
                                    static_cast<double>(model.loudness.size()),
                                1e-20);
  for (float& power : model.loudness) power += static_cast<float>(floor);

  for (size_t block = 0; block < hessian.blocks().size(); ++block) {
    const auto [first, width] = hessian.blocks()[block];
    model.blocks.push_back(
        factorise(hessian, group, block, centred, std::span(model.loudness).subspan(first, width)));
  }
  return model;
}

}  // namespace onnxtune::quant

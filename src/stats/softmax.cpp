#include "stats/softmax.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace onnxtune::stats {

Softmax softmax_of(std::span<const float> logits, std::span<float> weights) {
  // Summed in pieces, so that float keeps its digits.
  constexpr size_t kPiece = 256;
  const float highest =
      Eigen::Map<const Eigen::ArrayXf>(logits.data(), std::ssize(logits)).maxCoeff();
  Eigen::Array<float, Eigen::Dynamic, 1, 0, kPiece> own;
  double total = 0;
  for (size_t first = 0; first < logits.size(); first += kPiece) {
    const auto size = static_cast<Eigen::Index>(std::min(kPiece, logits.size() - first));
    own = (Eigen::Map<const Eigen::ArrayXf>(&logits[first], size) - highest).exp();
    total += own.sum();
    if (!weights.empty()) std::ranges::copy(own, weights.subspan(first).begin());
  }
  return {static_cast<size_t>(std::ranges::find(logits, highest) - logits.begin()),
          highest + std::log(total)};
}

}  // namespace onnxtune::stats

#include "metrics/ranking.h"

#include <algorithm>

namespace onnxtune {
namespace {

/// A pair weighs 1 / (r + 1) for each of its two ranks r in `first`, from the largest value down.
double tau_ranked_by_first(std::span<const size_t> first, std::span<const size_t> second) {
  std::vector<double> weights;
  for (const size_t value : first) {
    const auto rank = std::ranges::count_if(first, [&](size_t other) { return other > value; });
    weights.push_back(1 / static_cast<double>(rank + 1));
  }
  double agreeing = 0;
  double total = 0;
  for (size_t i = 0; i < first.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double weight = weights[i] + weights[j];
      agreeing += (first[i] < first[j]) == (second[i] < second[j]) ? weight : -weight;
      total += weight;
    }
  }
  return total == 0 ? 1 : agreeing / total;
}

}  // namespace

std::vector<size_t> top_classes(std::span<const float> scores, size_t count) {
  std::vector<size_t> top;
  for (size_t next = 0; next < scores.size() && count > 0; ++next) {
    const auto is_beaten = [&](size_t other) { return scores[next] > scores[other]; };
    if (top.size() == count && !is_beaten(top.back())) continue;
    top.insert(std::ranges::find_if(top, is_beaten), next);
    if (top.size() > count) top.pop_back();
  }
  return top;
}

double weighted_tau(std::span<const size_t> first, std::span<const size_t> second) {
  return (tau_ranked_by_first(first, second) + tau_ranked_by_first(second, first)) / 2;
}

double dissimilarity(std::span<const float> reference, std::span<const float> actual) {
  return 50 * (1 - weighted_tau(top_classes(reference, 5), top_classes(actual, 5)));
}

}  // namespace onnxtune

#include "stats/ranking.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <ranges>

namespace onnxtune::stats {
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

/// The pairs of equal values in a sorted range.
double tied_pairs(auto&& sorted) {
  double pairs = 0;
  for (const auto run : std::views::chunk_by(sorted, std::equal_to())) {
    const auto length = static_cast<double>(std::ranges::distance(run));
    pairs += length * (length - 1) / 2;
  }
  return pairs;
}

/// Sorts by merging, and counts the pairs that were out of order.
double sort_counting_swaps(std::span<float> values, std::vector<float>& spare) {
  if (values.size() < 2) return 0;
  const std::span left = values.first(values.size() / 2);
  const std::span right = values.subspan(left.size());
  double swaps = sort_counting_swaps(left, spare) + sort_counting_swaps(right, spare);
  size_t passed = 0;
  for (const float value : right) {
    while (passed < left.size() && left[passed] <= value) ++passed;
    swaps += static_cast<double>(left.size() - passed);
  }
  spare.resize(values.size());
  std::ranges::merge(left, right, spare.begin());
  std::ranges::copy(spare, values.begin());
  return swaps;
}

double shared_classes(std::span<const size_t> first, std::span<const size_t> second) {
  return static_cast<double>(
      std::ranges::count_if(first, [&](size_t one) { return std::ranges::contains(second, one); }));
}

}  // namespace

double kendall_tau(std::span<const float> first, std::span<const float> second) {
  if (std::memcmp(first.data(), second.data(), first.size_bytes()) == 0) return 1;
  std::vector<std::pair<float, float>> pairs;
  for (size_t i = 0; i < first.size(); ++i) {
    if (std::isnan(first[i]) || std::isnan(second[i])) return 0;
    pairs.emplace_back(first[i], second[i]);
  }
  std::ranges::sort(pairs);
  std::vector<float> seconds(std::from_range, std::views::values(pairs));
  std::vector<float> spare;
  const double discordant = sort_counting_swaps(seconds, spare);
  const auto count = static_cast<double>(pairs.size());
  const double all = count * (count - 1) / 2;
  const double untied_first = all - tied_pairs(std::views::keys(pairs));
  const double untied_second = all - tied_pairs(seconds);
  if (untied_first == 0 || untied_second == 0) return 0;
  const double untied = untied_first + untied_second - all + tied_pairs(pairs);
  return (untied - 2 * discordant) / std::sqrt(untied_first * untied_second);
}

double jaccard(std::span<const size_t> first, std::span<const size_t> second) {
  const double shared = shared_classes(first, second);
  return shared / (static_cast<double>(first.size() + second.size()) - shared);
}

double rank_biased_overlap(std::span<const size_t> first, std::span<const size_t> second,
                           double persistence) {
  double total = 0;
  double weight = 1;
  double overlap = 1;
  for (size_t depth = 1; depth <= first.size(); ++depth) {
    overlap = shared_classes(first.first(depth), second.first(depth)) / static_cast<double>(depth);
    total += (1 - persistence) * weight * overlap;
    weight *= persistence;
  }
  return total + weight * overlap;
}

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

double dissimilarity(std::span<const float> reference, std::span<const float> actual) {
  const std::vector<size_t> first = top_classes(reference, 5);
  const std::vector<size_t> second = top_classes(actual, 5);
  // scipy.stats.weightedtau with its defaults.
  const double tau = (tau_ranked_by_first(first, second) + tau_ranked_by_first(second, first)) / 2;
  return 50 * (1 - tau);
}

}  // namespace onnxtune::stats

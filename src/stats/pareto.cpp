#include "stats/pareto.h"

#include <algorithm>
#include <cmath>

#include "base/indices.h"

namespace onnxtune::stats {

std::vector<bool> non_dominated(std::span<const Objectives> points) {
  std::vector<bool> flags;
  for (const Objectives& point : points) {
    flags.push_back(std::ranges::none_of(points, [&](const Objectives& other) {
      return other != point && std::ranges::equal(other, point, std::less_equal());
    }));
  }
  return flags;
}

std::vector<double> ideal_distances(std::span<const Objectives> points,
                                    const std::vector<bool>& scaled_over) {
  std::vector<double> distances(points.size());
  for (size_t axis = 0; !points.empty() && axis < points.front().size(); ++axis) {
    double low = INFINITY;
    double high = -INFINITY;
    for (size_t i = 0; i < points.size(); ++i) {
      if (!scaled_over[i]) continue;
      low = std::min(low, points[i][axis]);
      high = std::max(high, points[i][axis]);
    }
    for (size_t i = 0; i < points.size() && high > low; ++i) {
      distances[i] = std::hypot(distances[i], (points[i][axis] - low) / (high - low));
    }
  }
  return distances;
}

std::vector<size_t> top_points(std::span<const Objectives> points, size_t count) {
  const std::vector<bool> front = non_dominated(points);
  const auto distances = ideal_distances(points, std::vector<bool>(points.size(), true));
  std::vector<size_t> top = indices(points.size());
  std::erase_if(top, [&](size_t i) { return !front[i]; });
  std::ranges::stable_sort(top, {}, [&](size_t i) { return distances[i]; });
  top.resize(std::min(count, top.size()));
  return top;
}

}  // namespace onnxtune::stats

#include "search/front.h"

#include <cmath>

namespace onnxtune {
namespace {

using Objectives = std::array<double, 3>;

/// A bolder plan is worth its risk only if it is better by this share.
constexpr double kMinImprovement = 0.003;

Objectives objectives(const Point& point) {
  return {point.error, static_cast<double>(point.bytes),
          point.latency ? point.latency->significant_ratio() : 1};
}

bool dominates(const Objectives& first, const Objectives& second) {
  return first != second && std::ranges::equal(first, second, std::less_equal());
}

/// What a pick minimises; infinite for points that it cannot take.
std::vector<double> pick_costs(std::span<const Point> points, Pick pick) {
  std::vector<double> costs = distances_to_ideal(points);
  for (size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    if (point.origin == Origin::kFloat) {
      costs[i] = INFINITY;
    } else if (pick == Pick::kSmallest) {
      // The other ladder depends on timing, and `smallest` must be the same in every run.
      costs[i] = point.origin == Origin::kSizeLadder ? static_cast<double>(point.bytes) : INFINITY;
    } else if (pick == Pick::kFastest) {
      const bool faster =
          point.latency && point.latency->is_faster() && computes_in_integers(point.plan);
      costs[i] = faster ? point.latency->ratio : INFINITY;
    }
  }
  return costs;
}

}  // namespace

std::vector<bool> on_front(std::span<const Point> points) {
  std::vector<bool> flags;
  for (const Point& point : points) {
    flags.push_back(std::ranges::none_of(points, [&](const Point& other) {
      return dominates(objectives(other), objectives(point));
    }));
  }
  return flags;
}

std::vector<double> distances_to_ideal(std::span<const Point> points) {
  const std::vector<bool> front = on_front(points);
  std::vector<double> distances(points.size());
  for (size_t axis = 0; axis < Objectives().size(); ++axis) {
    double low = INFINITY;
    double high = -INFINITY;
    for (size_t i = 0; i < points.size(); ++i) {
      if (!front[i]) continue;
      low = std::min(low, objectives(points[i])[axis]);
      high = std::max(high, objectives(points[i])[axis]);
    }
    for (size_t i = 0; i < points.size() && high > low; ++i) {
      distances[i] = std::hypot(distances[i], (objectives(points[i])[axis] - low) / (high - low));
    }
  }
  return distances;
}

std::vector<size_t> short_list(std::span<const Point> points, Pick pick) {
  const std::vector<double> costs = pick_costs(points, pick);
  std::vector<size_t> list;
  double to_beat = INFINITY;
  for (const double target : kTargets) {
    std::optional<size_t> best;
    for (size_t i = 0; i < points.size(); ++i) {
      if (points[i].budget_use <= target && costs[i] < (best ? costs[*best] : to_beat)) best = i;
    }
    if (!best) continue;
    list.push_back(*best);
    to_beat = costs[*best] * (1 - kMinImprovement);
  }
  return list;
}

}  // namespace onnxtune

#include "tune/points.h"
#include "stats/pareto.h"

#include <cmath>

namespace onnxtune::tuning {
namespace {

/// A bolder plan is worth its risk only if it is better by this share.
constexpr double kMinImprovement = 0.003;

std::vector<stats::Objectives> objectives(std::span<const Point> points) {
  std::vector<stats::Objectives> all;
  for (const Point& point : points) {
    all.push_back({point.error, static_cast<double>(point.bytes),
                   point.latency ? point.latency->significant_ratio() : 1});
  }
  return all;
}

/// What a pick minimises; infinite for points that it cannot take.
std::vector<double> pick_costs(std::span<const Point> points, Pick pick) {
  std::vector<double> costs = stats::ideal_distances(objectives(points), on_front(points));
  for (size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    if (point.origin == Origin::kFloat) {
      costs[i] = INFINITY;
    } else if (pick == Pick::kSmallest) {
      // The speed front depends on timing, and `smallest` must be the same in every run.
      const bool eligible = point.origin != Origin::kSpeedFront &&
                            point.origin != Origin::kLimits && point.bytes < points[0].bytes;
      costs[i] = eligible ? static_cast<double>(point.bytes) : INFINITY;
    } else if (pick == Pick::kFastest) {
      const bool faster =
          point.latency && point.latency->is_faster() && quant::computes_in_integers(point.plan);
      costs[i] = faster ? point.latency->ratio : INFINITY;
    }
  }
  return costs;
}

}  // namespace

std::vector<bool> on_front(std::span<const Point> points) {
  return stats::non_dominated(objectives(points));
}

std::vector<size_t> short_list(std::span<const Point> points, Pick pick) {
  const std::vector<double> costs = pick_costs(points, pick);
  std::vector<size_t> list;
  double to_beat = INFINITY;
  // If no plan is as safe as the safest target, the one that comes nearest is the last reserve.
  double least_use = kTargets[1];
  for (size_t i = 0; i < points.size(); ++i) {
    if (std::isfinite(costs[i])) least_use = std::min(least_use, points[i].budget_use);
  }
  for (const double target : {std::max(kTargets[0], least_use), kTargets[1], kTargets[2]}) {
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

}  // namespace onnxtune::tuning

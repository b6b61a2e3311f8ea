#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "eval/timing.h"
#include "quant/network.h"

namespace onnxtune::tuning {

/// The shares of the budget that a short list aims for, from safest to boldest. A plan that is
/// right on the budget fails half of the time, so even the boldest stays inside.
constexpr std::array kTargets{0.2, 0.65, 0.9};

/// The target where only one plan can be tested.
constexpr double kSafeTarget = 0.7;

enum class Origin : std::uint8_t { kFloat, kSizeFront, kSpeedFront, kStep, kLimits };

/// The layer that a step returned to float, and the tensor that it was blamed for.
struct Restored {
  size_t layer = 0;
  std::string tensor;
  double score = 0;
};

/// A plan that was measured on the search split.
struct Point {
  quant::Plan plan;
  Origin origin = Origin::kFloat;
  size_t bytes = 0;
  double error = 0;
  double budget_use = 0;
  std::map<std::string, double> estimates;  ///< By metric.
  bool reshaped = false;                    ///< An output had another shape on some sample.
  size_t samples = 0;                       ///< How many it was run on.
  std::optional<eval::Latency> latency;
  std::optional<Restored> restored;
};

/// For each point, whether no other is as good in error, size and latency, and better in one.
/// A latency that was not measured, or cannot be told from the float model's, counts as equal to
/// it.
std::vector<bool> on_front(std::span<const Point> points);

/// The points to certify for a pick, from safest to boldest: for each target, the best one that
/// uses at most that share of the budget. Empty if none improves on the float model.
std::vector<size_t> short_list(std::span<const Point> points, Pick pick);

}  // namespace onnxtune::tuning

#pragma once

#include "tune/goal.h"
#include "tune/points.h"
#include "tune/speed_front.h"

// The search for `best`: the most faithful model within limits on size and time.

namespace onnxtune::tuning {

/// The least of each that any plan has, whatever its accuracy; for when a limit cannot be met.
struct Extremes {
  std::optional<size_t> bytes;
  std::optional<eval::Latency> latency;
};

/// Gives `measure` the most faithful plans that are found to keep the limits, with their latency if
/// that is limited. `fronts` are only needed then.
Extremes explore_limits(
    const formats::Prepared& model, const eval::Timer& timer, const Sensitivity& sensitivity,
    const Goal& goal, const SpeedFronts& fronts,
    const std::function<void(const quant::Plan&, std::optional<eval::Latency>)>& measure);

/// As short_list(): a faster reserve if time is limited, and then the most faithful point.
std::vector<size_t> best_within_limits(std::span<const Point> points, const Goal& goal);

}  // namespace onnxtune::tuning

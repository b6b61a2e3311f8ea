#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace onnxtune::stats {

/// A point's value on each axis. Less is better.
using Objectives = std::vector<double>;

/// For each point, whether no other is as good on every axis, and better on one.
std::vector<bool> non_dominated(std::span<const Objectives> points);

/// Each point's distance from the ideal, after min-max scaling over those marked in `scaled_over`.
std::vector<double> ideal_distances(std::span<const Objectives> points,
                                    const std::vector<bool>& scaled_over);

/// The non-dominated points nearest the ideal, nearest first, scaling over all the points.
std::vector<size_t> top_points(std::span<const Objectives> points, size_t count);

}  // namespace onnxtune::stats

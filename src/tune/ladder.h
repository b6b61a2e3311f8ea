#pragma once

#include <functional>
#include <span>
#include <vector>

#include "quant/network.h"

namespace onnxtune {

/// A plan that has been proposed, with its predicted cost (bytes or time) and error.
struct Rung {
  Plan plan;
  double cost = 0;
  double error = 0;
};

/// Plans from the safest to the boldest: the error rises and the cost falls.
using Ladder = std::vector<Rung>;

/// Keeps the plans that no other beats in both cost and error.
Ladder make_ladder(std::vector<Rung> rungs);

/// Measures a few rungs, so that for each of `targets` one lies just below that use of the budget.
/// `measure` returns the use, which is expected to grow as error to the `power`.
void climb(const Ladder& ladder, std::span<const double> targets, double power,
           const std::function<double(size_t rung, double target)>& measure);

}  // namespace onnxtune

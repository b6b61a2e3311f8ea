#pragma once

#include <functional>
#include <span>
#include <vector>

#include "quant/network.h"

namespace onnxtune::tuning {

/// A plan that has been proposed, with its predicted cost (bytes or time) and error.
struct Proposal {
  quant::Plan plan;
  double cost = 0;
  double error = 0;
};

/// Plans from the safest to the boldest: the error rises and the cost falls.
using Front = std::vector<Proposal>;

/// Keeps the plans that no other beats in both cost and error.
Front make_front(std::vector<Proposal> proposals);

/// Measures a few proposals, so that for each of `targets` one lies just below that use of the
/// budget. `measure` returns the use, which is expected to grow as error to the `power`. It begins
/// with the boldest proposal that is within `first_error`.
void search_front(const Front& front, std::span<const double> targets, double power,
                  double first_error,
                  const std::function<double(size_t proposal, double target)>& measure);

/// One way to store a layer.
struct Choice {
  Format format = Format::kFp32;
  double bytes = 0;
  double error = 0;
};

/// Solves the multiple-choice knapsack for every error at once: the plans, one choice per layer,
/// with the least bytes for their summed error. Exact while there are at most 1,024 of them;
/// beyond that, plans within a thousandth of the range of sizes are merged.
Front solve_knapsack(std::span<const std::vector<Choice>> layers);

}  // namespace onnxtune::tuning

#pragma once

#include <span>
#include <vector>

#include "tune/front.h"

namespace onnxtune {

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

}  // namespace onnxtune

#pragma once

#include "tune/ladder.h"
#include "tune/sensitivity.h"

namespace onnxtune {

/// Plans of int8-dynamic layers, with the least time for their error. These layers share no
/// tensors, so both add up by layer, and a knapsack is exact.
Ladder dynamic_ladder(const Workbench& bench, const Sensitivity& sensitivity);

}  // namespace onnxtune

#pragma once

#include "eval/timer.h"
#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {

/// Plans of the formats that round their own input, with the least time for their error. Such
/// layers share no tensors, so both add up, and a knapsack is exact. Each format is timed on all
/// its layers at once, and its gain is shared out by their work.
Front kernel_front(const formats::Prepared& model, const eval::Evaluator& evaluator,
                   const eval::Timer& timer, const Sensitivity& sensitivity);

}  // namespace onnxtune::tuning
